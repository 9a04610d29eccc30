#!/usr/bin/env bats
# evaluate, against bin-by-bin computations with NumPy, cases worked by hand, and compare.
load helpers
load helpers_rows

EVIDENCE=(--genes genes.tsv --expression genes.tsv --bed targets.bed --signal signal.crs)

# study SEED CHROMOSOMES BINS: the files of evaluate_study.py, and its scores in `expected`.
study() {
    /usr/bin/python3 -c 'import numpy' 2>/dev/null || skip 'NumPy is not installed'
    OPENBLAS_NUM_THREADS=1 /usr/bin/python3 "$SOURCE/tests/cli/evaluate_study.py" "$@" --scores >expected
    chromdom import -q states.tsv -o states.crs
    chromdom import -q signal.tsv -o signal.crs
}

# score SAMPLE MEASURE <TABLE
score() {
    awk -F'\t' -v sample="$1" -v measure="$2" '$1 == sample && $2 == measure { print $3 }'
}

# same_scores FIRST SECOND: the tables have the same rows, but for rounding.
same_scores() {
    same "$(cut -f 1,2 "$1")" "$(cut -f 1,2 "$2")"
    same "$(awk 'NR == FNR { row[FNR] = $0; next } { n = split(row[FNR], first)
        for (i = 3; i <= n && i <= NF; i++) if ((first[i] - $i) ^ 2 > 1e-14 * (1 + $i ^ 2)) print }' "$1" "$2")" ""
}

# states FILE SAMPLE=STATES...: bins of 1 kb, with a digit for each, ? for no state and _ for no bin.
states() {
    printf '%s\n' "${@:2}" | awk -F= -v OFS='\t' 'BEGIN { print "sample", "chrom", "start", "end", "state" }
        { for (i = 0; i < length($2); i++) if ((k = substr($2, i + 1, 1)) != "_")
            print $1, "chr1", i * 1000, i * 1000 + 1000, k == "?" ? "NA" : k }' | chromdom import -q -o "$1"
}

@test "every score is NumPy's, in one small region and on several chromosomes" {
    for size in '1 1600' '6 900'; do
        # shellcheck disable=SC2086 # two numbers
        study 1 $size
        chromdom evaluate -q "${EVIDENCE[@]}" states.crs -o scores
        same "$(head -1 scores | flat)" "sample measure value low high"
        awk '{ print; if (!($2 in sum)) order[++n] = $2; sum[$2] += $3 / 3 }
            END { for (i = 1; i <= n; i++) printf "all\t%s\t%.12g\n", order[i], sum[order[i]] }' expected >means
        tail -n +2 scores >rows
        same_scores rows means
        same "$(awk '$4 < $3 && $3 < $5' rows | wc -l)" 36
    done
}

@test "bins, segments, a table of segments, other state numbers and another order all score alike" {
    study 2 3 700
    chromdom evaluate -q "${EVIDENCE[@]}" states.crs -o bins
    between "$(score a unassigned_share <bins)" 0.01 0.2
    chromdom segment -q states.crs | chromdom evaluate -q "${EVIDENCE[@]}" | cmp - bins
    chromdom segment -q states.crs | chromdom view | chromdom import -q |
        chromdom evaluate -q "${EVIDENCE[@]}" | cmp - bins
    { head -1 states.tsv; tail -n +2 states.tsv | sort -s -k1,1 -k2,2r; } |
        awk -v OFS='\t' '$5 ~ /^[0-9]/ { $5 = 1024 - 7 * $5 } 1' | chromdom import -q |
        chromdom evaluate -q "${EVIDENCE[@]}" -o renumbered
    same_scores renumbered bins
}

@test "ChromHMM's segments score as their bins do, and kappa is compare's" {
    states own.crs A=1112233321112221 B=1122233311132221
    chromdom view --format segments own.crs -o segments/
    chromdom import -q --format chromhmm --width 1000 segments | chromdom evaluate >imported
    chromdom evaluate own.crs | cut -f 2- | cmp - <(cut -f 2- imported)
    near "$(score all kappa <imported)" "$(chromdom compare -q own.crs | column_of kappa)" 1e-9
}

@test "with no option it prints what needs no file; a missing state is a class, and an absent bin is none" {
    states one.crs 'A=1112??__22'
    same "$(chromdom evaluate one.crs | tail -n +2 | cut -f 1-3 | flat)" \
        "A segments_per_mb 500|A single_bin_share 0.25|A unassigned_share 0.25"
    # They share six bins and agree in five. By chance 2 * 3 + 2 * 1 + 2 * 2 of 36 would.
    states two.crs 'A=1122??__' 'B=1112??22'
    near "$(chromdom evaluate two.crs | score B kappa)" 0.75 1e-9
    states same.crs 'A=112233??' 'B=??112233'
    same "$(chromdom evaluate same.crs | score A mutual_information)" 2
}

@test "a ranking is scored on the other blocks, and tied bins and states are called together" {
    # Blocks are single bins here. Targets are in state 1 in the even ones and in state 2 in the odd
    # ones, so each half finds the other's only when it has called everything.
    states in.crs A=11221122
    table crossed.bed 'chr1 0 1' 'chr1 3000 3001' 'chr1 4000 4001' 'chr1 7000 7001'
    table all_of_1.bed 'chr1 10 20' 'chr1 30 1001' 'chr1 4999 6000'
    # The even blocks cannot tell the states apart, so it is no help that the odd ones' targets are in one.
    table tied_1.bed 'chr1 0 3000' 'chr1 5000 6000'
    table tied_2.bed 'chr1 0 1000' 'chr1 2000 4000' 'chr1 7000 8000'
    chromdom evaluate -q --bed crossed.bed --bed ones=all_of_1.bed --bed tied_1.bed --bed tied_2.bed in.crs >scores
    same "$(grep precision scores | cut -f 2,3 | flat)" \
        "precision:crossed 0.5|precision:ones 1|precision:tied_1 0.5|precision:tied_2 0.5"
    table beyond.bed 'chr1 9000 9100'
    same "$(chromdom evaluate -q --bed beyond.bed in.crs 2>said | grep precision | flat)" "A precision:beyond NA NA NA"
    grep -q "no interval of beyond" said
}

@test "only protein-coding genes count where the file tells, each at its 5' end" {
    states in.crs A=1122112211221122
    table genes.tsv 'chrom start end id score strand symbol biotype' 'chr1 100 2500 a 0 + A protein_coding' \
        'chr1 2100 5001 b 0 - B protein_coding' 'chr1 2100 2500 c 0 + C rRNA' 'chr1 3100 3500 d 0 + D miRNA' \
        'chr1 50000 51000 e 0 + E protein_coding'
    same "$(chromdom evaluate --genes genes.tsv in.crs 2>said | score A tss_precision)" 0.25
    grep -F "2 genes kept, 1 outside the bins, 2 of other types" said
    awk -v OFS='\t' 'NR > 1 { print $1, "x", "gene", $2 + 1, $3, ".", $6, ".",
        "gene_id \"" $4 "\"; gene_biotype \"" $8 "\";" }' genes.tsv >genes.gtf
    same "$(chromdom evaluate -q --genes genes.gtf in.crs | score A tss_precision)" 0.25
    cut -f 1-6 genes.tsv | chromdom evaluate --genes - in.crs 2>&1 | grep -F "4 genes kept"
}

@test "replicates are the samples of one condition" {
    # Kappa is 1 for A and B, -1 for C and D, and 0 for all other pairs.
    states in.crs A=11112222 B=11112222 C=11221122 D=22112211 E=12121212
    kappas() { "$BUILD/tests/describe-samples" "$@" in.crs | chromdom evaluate | awk '/kappa/ { print $3 }' | xargs; }
    same "$(kappas)" "0.25 0.25 -0.25 -0.25 0 0"
    same "$(kappas --conditions x,x,y,y,z)" "1 1 -1 -1 NA 0"
    same "$(kappas --conditions x,x,,,x)" "0.5 0.5 NA NA 0 0.3333333333"
    same "$(kappas --conditions v,w,x,y,z)" ""
}

@test "in a large group each sample meets 128 others, and in a smaller one all" {
    # Half of the samples are the opposite of the others, so a pair's kappa is 1 or -1.
    for count in 129 400; do
        mapfile -t samples < <(seq "$count" | awk '{ print "s" $1 "=" ($1 <= 50 ? 1122 : 2211) }')
        states in.crs "${samples[@]}"
        chromdom evaluate in.crs >"scores$count" 2>"said$count"
    done
    same "$(<said129)" ""
    near "$(score s1 kappa <scores129)" "$(awk 'BEGIN { print (49 - 79) / 128 }')" 1e-6
    grep -q "compared with 128 of the others" said400
    near "$(score s1 kappa <scores400)" "$(awk 'BEGIN { print (49 - 350) / 399 }')" 0.03
}

@test "expression is found by id, and its columns by name, word, choice or being alone" {
    study 3 1 1600
    chromdom evaluate -q --expression genes.tsv states.crs | grep expression_r2 >placed
    # r2 OPTION...: with the table in by_id.csv.
    r2() { chromdom evaluate --genes genes.tsv --expression by_id.csv "$@" states.crs | grep expression_r2; }
    # by_id TITLES: the real values are in the second column and the fourth, and noise in the third.
    by_id() {
        echo "gene,$1"
        tail -n +2 genes.tsv | tac | awk -v OFS=, '{ print $4 ".1", $7, NR % 7, $7 }'
    }
    by_id A_tpm,c,b >by_id.csv
    same "$(r2 -q | head -2)" "$(head -2 placed)"
    between "$(r2 -q | score c expression_r2)" -5 0.1
    r2 -q --column c=b | cmp - placed
    by_id x,y,z >by_id.csv
    "$BUILD/tests/describe-samples" --conditions x,x,z states.crs |
        chromdom evaluate -q --genes genes.tsv --expression by_id.csv | grep expression_r2 | cmp - placed
    r2 -q --column a=x,b=z --column x | cmp - placed
    same "$(r2 -q --column a=x 2>said | cut -f 3 | xargs)" "$(score a expression_r2 <placed | sed 's/.*/& NA NA &/')"
    grep -q "no column for 2 of the samples" said
    fails 1 "name it with --column" r2
    fails 1 "no sample 'd'" r2 --column d=x
    { by_id x,y,z | cut -d, -f 1,2; printf '%s\n' G0.1,5 other,1 another,NA; } >by_id.csv
    r2 2>said
    grep -F "1 not among the genes kept, 2 with a repeated id, 1 without a value" said
}

@test "wrong input is an error that says what to do" {
    states in.crs A=11221122
    stream genes.crs 'chrom start end strand state' 'chr1 0 900 + 1'
    fails 1 "the records are genes" chromdom evaluate genes.crs
    stream bare.crs 'chrom start end x' 'chr1 0 200 1' 'chr1 200 400 1'
    fails 1 "decode" chromdom evaluate bare.crs
    fails 1 "has bins of 200 bases" chromdom evaluate --signal bare.crs in.crs
    fails 1 "holds no bins" chromdom evaluate --signal genes.crs in.crs
    stream overlapping.crs 'chrom start end state' 'chr1 0 900 1' 'chr1 500 700 2'
    fails 1 "records overlap at chr1:500" chromdom evaluate overlapping.crs
    states all.crs all=12 B=12
    fails 1 "rename it" chromdom evaluate all.crs
    table far.bed 'chr1 90000 91000 A 0 +'
    fails 1 "no gene of far.bed starts in" chromdom evaluate --genes far.bed in.crs
    table ids.tsv 'gene tpm' 'B 1'
    fails 1 "with --genes" chromdom evaluate --expression ids.tsv in.crs
    fails 1 "such as 'B', is one of far.bed, such as 'A'" chromdom evaluate --genes far.bed --expression ids.tsv in.crs
    table bad.tsv 'chrom start end strand tpm' 'chr1 0 10 + 1' 'chr1 20 10 + 1'
    fails 1 "bad.tsv, line 3" chromdom evaluate --expression bad.tsv in.crs
    table logs.tsv 'chrom start end strand tpm' 'chr1 0 10 + -Inf'
    fails 1 "without a logarithm" chromdom evaluate --expression logs.tsv in.crs
    fails 2 "need --expression" chromdom evaluate --column tpm in.crs
    fails 2 "standard input" chromdom evaluate --genes - <in.crs
}

@test "Roadmap's segmentations agree better within a tissue than over all" {
    need_data
    folder=$DATA/roadmap_published/chr22_18state
    chromdom import -q --format chromhmm "$folder"/E0{03,08}_*.bed.gz -o two.crs
    chromdom import -q --format chromhmm "$folder"/*.bed.gz | chromdom evaluate >scores
    kappa=$(chromdom evaluate two.crs | score all kappa)
    near "$kappa" "$(chromdom compare -q two.crs | column_of kappa)" 1e-6
    between "$(score all kappa <scores)" 0.3 "$kappa"
}
