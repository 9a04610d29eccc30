#!/usr/bin/env bats
# Whole analyses, from reads or peaks to domains and their changes.
load helpers

# simulated NAME OPTION...: gene scores from simulated reads, in NAME.crs.
simulated() {
    python3 "$SOURCE/examples/demo/simulate.py" "$@"
    chromdom bin -q --sizes "$1/genome.sizes" "$1"/H3*.bed |
        chromdom tss-window -q --genes "$1/genes.gtf" --region H3K36me3=body -o "$1.crs"
}

@test "the demo recovers its planted domains" {
    need_program python3
    "$SOURCE/examples/demo/run" demo >said
    grep -F 'Recovered 30 of 30 planted domains, with 0 other calls' said
    grep -qi '</html>' demo/report.html
}

@test "three times the depth changes no state, and the changed domains are found" {
    need_program python3
    simulated first
    simulated equal --changed 0.1
    simulated deep --changed 0.1 --depth 3
    chromdom train -q -k 3 -e gaussian --save model.json first.crs | chromdom decode -q |
        chromdom lrt -q -o first.decoded
    chromdom decode -q --model model.json equal.crs -o equal.decoded
    chromdom nb-normalize -q --reference first.crs deep.crs | chromdom decode -q --model model.json -o deep.decoded

    between "$(chromdom compare -q equal.decoded deep.decoded | column_of agreement)" 0.97 1
    agreement() { chromdom decode -q --model model.json "$@" deep.crs | chromdom compare -q equal.decoded - | column_of agreement; }
    between "$(agreement)" 0.97 1
    between "$(agreement --depth none)" 0 0.8
    changed=$(paste first/planted.bed deep/planted.bed | awk '$4 != $8 { print $1, $2, $3 }')
    same "$(wc -l <<<"$changed")" 3
    same "$(chromdom compare -q --significant --table domains first.decoded deep.decoded |
        awk 'NR > 1 && $13 > 0.5 { print $2, $3, $4 }')" "$changed"
}

# changed OPTION... FIRST SECOND: the genes that compare calls changed.
changed() { chromdom compare -q --stream "$@" | chromdom select -q --where changed | chromdom view | column_of name; }

# one_sided A B: A and B under a model of A, in A.A and B.A.
one_sided() {
    chromdom train -q -k 3 "$1.crs" | chromdom decode -q -o "$1.$1"
    chromdom nb-normalize -q --reference "$1.crs" "$2.crs" | chromdom decode -q --model "$1.$1" -o "$2.$1"
}

jointly() {
    chromdom cat -q "$1.crs" "$2.crs" | chromdom nb-normalize -q | chromdom scale -q --log1p |
        chromdom train -q -k 3 | chromdom decode -q
}

# scores SEED DEPTH NOISE: 1,200 simulated genes in three states, whose low values have this noise.
# Under seed 2, genes 1 to 20 have another state.
scores() {
    awk -v seed="$1" -v depth="$2" -v noise="$3" '
        function value(high) { return depth * (high ? 10 : 2) * exp((high ? 0.4 : noise) * (rand() + rand() + rand() - 1.5)) }
        BEGIN {
            srand(seed); print "name\tx\ty"
            for (i = 0; i < 1200; i++) {
                state = seed == 2 && i < 20 ? 1 : int(i / 20) % 3
                print "g" i + 1 "\t" value(state == 1) "\t" value(state == 2)
            }
        }' | chromdom import -q
}

@test "a change must show under a model of either side, so the direction does not matter" {
    scores 1 1 0.1 >a.crs
    scores 2 3 1.5 >b.crs
    one_sided a b
    one_sided b a
    changed --one-way a.a b.a >forward
    changed --one-way b.b a.b >backward
    between "$(wc -l <forward)" $(($(wc -l <backward) + 30)) 1200
    same "$(changed a.a b.a)" "$(grep -xFf backward forward)"
    same "$(changed b.b a.b)" "$(changed a.a b.a)"
    between "$(changed a.a b.a | grep -cxE 'g(1?[0-9]|20)')" 18 20
    same "$(chromdom compare -q --table changes a.a b.a | awk 'NR > 1 { print $1, $3, $6 }')" \
        "$(chromdom compare -q --table changes b.a a.a | awk 'NR > 1 { print $3, $1, $6 }' | sort)"
    same "$(chromdom cat -q b=b.a a=a.a | changed)" "$(changed a.a b.a)"
    same "$(changed --by label a.a b.a)" "$(changed a.a b.a)"
    same "$(jointly a b | changed)" "$(jointly b a | changed)"

    chromdom select -q --drop x b.a | chromdom compare -q a.a - 2>said
    grep -F 'cannot be checked' said
}

@test "real cell types: the same genes change in both directions, and few olfactory receptors" {
    slow_test
    need_data
    for cell in H1 GM12878; do
        gzip -dc "$DATA/human_3cells/genes.hg19.tsv.gz" | cut -f "1-4,$([ $cell = H1 ] && echo 6-9 || echo 10-13)" |
            sed "1s/${cell}_//g; 1s/symbol/name/" | chromdom import -q -o $cell.crs
    done
    receptors() { grep -cE '^OR[0-9]+[A-Z]' "$1"; } # of 365, which are silent in both
    gzip -dc "$DATA/human_3cells/genes.hg19.tsv.gz" | awk 'NR > 1 && $18 != "NA" && $19 != "NA" {
        if ($18 > 5 && $19 > 5) print $4 >"expressed"
        if ($18 > 5 && $19 < 0.5 || $18 < 0.5 && $19 > 5) print $4 >"switched" }'
    share_changed() { awk 'NR == FNR { changed[$1]; next } { n += $1 in changed } END { print n / FNR }' "$@"; }
    one_sided H1 GM12878
    one_sided GM12878 H1
    changed --one-way GM12878.GM12878 H1.GM12878 >one-way
    between "$(receptors one-way)" 300 365
    changed H1.H1 GM12878.H1 >confirmed
    changed GM12878.GM12878 H1.GM12878 | cmp - confirmed
    jointly H1 GM12878 | changed >joint
    jointly GM12878 H1 | changed | cmp - joint
    for genes in confirmed joint; do
        between "$(receptors $genes)" 0 36
        between "$(share_changed $genes switched)" 0.4 1
        between "$(share_changed $genes expressed)" 0 0.25
    done
}

@test "the states of two models are matched, and those of one are not" {
    printf '%s\n' x 0 0.1 5 5.1 4.9 | chromdom import -q -o data.crs
    printf '%s\n' x 5 5.1 0 0.1 0.2 | chromdom import -q -o opposite.crs
    for means in '[0], [5]' '[5], [0]'; do
        echo '{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": [[0.5, 0.5], [0.5, 0.5]],
               "emissions": [{"plugin": "gaussian", "columns": ["x"],
                              "parameters": {"mean": ['"$means"'], "variance": [[1], [1]]}}]}' >"${means:1:1}.json"
    done
    chromdom decode -q --model 0.json data.crs -o first.crs
    agreement() { chromdom decode -q --model "$1" "$2" | chromdom compare -q "${@:3}" first.crs - | column_of agreement; }
    same "$(agreement 5.json data.crs)" 1
    same "$(agreement 5.json data.crs --no-match)" 0
    same "$(agreement 0.json opposite.crs)" 0
}

@test "real reads go to tested domains of genes, and to segments of bins" {
    need_data
    reads=$DATA/reads_epicseg_chr21
    chromdom bin -q --shift 75 --regions "$reads/contigs.bed" "$reads"/*.bam -o bins.crs
    chromdom tss-window -q --genes "$reads/genes.bed" bins.crs | chromdom train -q -k 3 -e gaussian |
        chromdom decode -q | chromdom lrt -q | chromdom permute -q --stat variance >permuted.tsv
    same "$(column_of name <permuted.tsv | xargs)" "H3K36me3 H3K4me3 H3K9me3"
    same "$(chromdom train -q -k 3 -e poisson bins.crs | chromdom decode -q | chromdom segment | chromdom view |
        awk 'NR > 1 { bins += $6; bases += $3 - $2 } END { print bins, bases }')" "40320 8064000"
}

@test "from ES cells to progenitors, each Hox cluster is a non-active domain that shrinks" {
    slow_test
    need_data
    peaks=$DATA/mesc_npc_peaks
    for cell in mESC NPC48h; do
        files=()
        for mark in H3K27ac H3K27me3 H3K36me3 H3K4me1 H3K4me3 H3K79me2 H3K9me3; do
            files+=("$mark=$peaks/${cell}_$mark.mm10.bed.gz")
        done
        chromdom bin -q --sizes "$DATA/mouse_annotation/mm10.chrom.sizes" "${files[@]}" |
            chromdom tss-window -q --genes "$peaks/genes.mm10.bed.gz" --region H3K36me3=body -o $cell.crs
    done
    chromdom train -q -k 3 -e gaussian --save model.json mESC.crs | chromdom decode -q | chromdom lrt -q -o stem.crs
    chromdom decode -q --model model.json NPC48h.crs |
        chromdom compare -q --significant --table domains stem.crs - >domains.tsv
    same "$(awk '$6 == "non-active" && $8 $9 ~ /Hox/ && $11 && $15 ~ /non-active/ { print $2 }' domains.tsv |
        sort -V | xargs)" "chr2 chr6 chr11 chr15"
}
