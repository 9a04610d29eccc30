#!/usr/bin/env bats
load helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    /usr/bin/python3 "$SOURCE/tests/cli/diff_reference.py" 1 >expected
    design A1 A A2 A A3 A B1 B B2 B B3 B
    chromdom import -q --design design.tsv states.tsv -o states.crs
}

before_test() { cp "$BATS_FILE_TMPDIR"/{expected,design.tsv,states.crs,states.tsv} .; }

design() { printf '%s\t%s\n' sample condition "$@" >design.tsv; }

rows() { chromdom view -c "$1" | sed 1d | tr '\t' ' '; }

# letters SAMPLE=STATES...: bins of 200 bases, with a digit for each state. A dot is a missing
# state, and a dash an absent bin.
letters() {
    printf '%s\n' "$@" | awk -F= -v OFS='\t' '
        BEGIN { print "sample", "chrom", "start", "end", "state" }
        { for (i = 0; i < length($2); i++) if ((s = substr($2, i + 1, 1)) != "-") print $1, "chr1", 200 * i, 200 * i + 200, s == "." ? "NA" : s }' |
        chromdom import -q
}

# simulate [OPTION]...: study.crs, from a small simulated study.
simulate() {
    /usr/bin/python3 "$SOURCE/tests/quality/simulate_study.py" . --megabases 8 "$@"
    chromdom bin -q --sheet sheet.tsv --sizes genome.sizes --blacklist blacklist.bed -o bins.crs 2>/dev/null
    chromdom train -q -k 10 bins.crs | chromdom decode -q -o study.crs
}

@test "regions, scores and q-values are those of the plain method" {
    chromdom diff -q --fdr 1 states.crs | rows chrom,start,end,score,q |
        awk '{ printf "%s %s %s %.2f %.6f\n", $1, $2, $3, $4, $5 }' >found
    same "$(cat found)" "$(cat expected)"
    same "$(chromdom diff -q states.crs | rows start)" "$(awk '$5 <= 0.05 { print $2 }' expected)"
    between "$(awk '$5 <= 0.05' expected | wc -l)" 10 $(($(wc -l <expected) - 10))
}

@test "segments, the order of the samples, and the direction change nothing but from and to" {
    chromdom diff -q states.crs | rows chrom,start,end,from,to,size,score,q >forward
    { head -1 states.tsv; sed 1d states.tsv | sort -s -k1,1r; } | chromdom import -q --design design.tsv |
        chromdom diff -q | rows chrom,start,end,to,from,size,score,q >backward
    same "$(cut -d' ' -f 1-3,6- backward)" "$(cut -d' ' -f 1-3,6- forward)"
    between "$(comm -12 <(sort forward) <(sort backward) | wc -l)" $(($(wc -l <forward) - 1)) 1000
    same "$(chromdom segment -q states.crs | chromdom diff -q | rows chrom,start,end,from,to,size,score,q)" "$(cat forward)"
}

@test "a region names its main change, and the records and tables have all of its changes" {
    letters A{1,2,3}=1112233333111 B{1,2,3}=1114444444111 >small.crs
    same "$(chromdom diff -q --design design.tsv --fdr 1 small.crs | rows start,end,from,to,change,size,difference,score,contrast)" \
        '600 2000 3 4 3_to_4 7 1 5.25 A_to_B'
    same "$(chromdom diff -q --design design.tsv --fdr 1 small.crs | chromdom view --format bed | xargs)" 'chr1 600 2000 3_to_4 0 .'
    same "$(chromdom diff -q --design design.tsv --fdr 1 --records small.crs | rows change | uniq -c | xargs)" \
        '3 unchanged 2 2_to_4 5 3_to_4 3 unchanged'
    same "$(chromdom diff -q --design design.tsv --fdr 1 --table changes small.crs | sed 1d | xargs -L1)" \
        '2 NA 4 NA 0 2 400 A B yes
3 NA 4 NA 1 5 1000 A B yes'
    same "$(chromdom diff -q --design design.tsv --fdr 1 --contrast B,A --table states small.crs | cut -f 1,3-11 | sed 1d | xargs -L1)" \
        '1 6 6 0 0 0 0 0 0 0
2 0 2 0 2 2 0 400 0 0
3 0 5 0 5 5 0 1000 0 1
4 7 0 7 0 -7 1400 0 1 0'
}

@test "the report draws the tables of diff and consensus, and names the groups" {
    for table in states changes; do chromdom diff -q --table $table states.crs -o $table-table.tsv; done
    chromdom diff -q states.crs | chromdom view -o regions.tsv
    chromdom consensus -q --table states.crs -o replication.tsv
    chromdom report states.crs ./*-table.tsv regions.tsv replication.tsv -o page.html
    for text in '>From A to B<' '>From A (rows) to B (columns)<' 'Changed regions, A_to_B' '>never<' \
        ">$(column_of gained <states-table.tsv | head -1)</text>"; do
        grep -qF "$text" page.html
    done
    exits 1 grep 'Other tables' page.html
}

@test "the table's gains and losses are those of the records" {
    chromdom diff -q --records states.crs | rows from,to | awk '$1 != "NA" { lost[$1]++; gained[$2]++ }
        END { for (k = 1; k <= 4; k++) print lost[k], gained[k] }' >counted
    same "$(chromdom diff -q --table states states.crs | sed 1d | cut -f 5,6 | xargs -L1)" "$(cat counted)"
}

@test "a sample with no state takes no side, a group with none is counted, and absent bins part regions" {
    letters A{1,2}=22222222 A3=....---- B{1,2,3}=1111..-- | chromdom diff --design design.tsv --fdr 1 2>said |
        rows start,end,difference >found
    same "$(cat found)" '0 800 0.667'
    grep -q '4 compared, 4 with no state in one group' said
    gap=--------------------
    same "$(letters A{1,2,3}=222222222${gap}22 B{1,2,3}=111111111${gap}11 |
        chromdom diff -q --design design.tsv --fdr 1 | rows start,end | xargs)" '0 1800 5800 6200'
}

@test "donors are compared with themselves" {
    # The donors differ from each other in the first four bins, and two of them respond in the last.
    letters A1=22221111 A2=33331111 A3=11111111 B1=22222222 B2=33332222 B3=11111111 >paired.crs
    printf '%s\n' sample,condition,Donor_ID A1,A,x A2,A,y A3,A,z B1,B,x B2,B,y B3,B,z >design.csv
    same "$(chromdom diff --design design.csv --fdr 1 paired.crs 2>said | rows start,end,difference)" '800 1600 0.333'
    grep -q 'within each Donor_ID, against 3 relabellings' said
    chromdom diff --design design.csv --block none paired.crs 2>said >/dev/null
    grep -q 'B (3), against 9 relabellings' said
}

@test "the groups of one sample's single cells are no replicates of each other" {
    printf '%s\n' sample,condition,group,cells_of A{1,2,3},A,x,m1 B{1,2,3},B,x,m2 | sed -E 's/^(.)(.),(.),x/\1\2,\3,g\2/' >cells.csv
    same "$(chromdom diff -q --design cells.csv states.crs 2>said | rows q | sort -u)" NA
    grep -q 'all cells of a sample as one replicate: too few replicates' said
    same "$(chromdom consensus -q --design cells.csv states.crs 2>said | rows sample | uniq | xargs)" "$(echo {A,B}_g{1,2,3})"
}

@test "what a batch does is not called, though most of one group is in it" {
    letters A{1,2,3,4}=22221111 B1=22223333 A5=11111111 B{2,3,4,5}=11113333 >batches.crs
    printf '%s\n' sample,condition,batch A{1,2,3,4},A,x B1,B,x A5,A,y B{2,3,4,5},B,y >design.csv
    same "$(chromdom diff -q --design design.csv --fdr 1 batches.crs | rows start,end,difference)" '800 1600 1'
    letters A{1..7}=2222 B1=2222 A8=1111 B{2..8}=1111 >batches.crs
    printf '%s\n' sample,condition,batch A{1..7},A,x B1,B,x A8,A,y B{2..8},B,y >design.csv
    same "$(chromdom diff -q --design design.csv --fdr 1 batches.crs | rows start)" ''
    same "$(chromdom diff -q --design design.csv --fdr 1 --block none batches.crs | rows start)" 0
}

@test "with too few replicates there are candidates, a warning even under -q, and no q" {
    printf '%s\n' sample,condition,mouse A{1,2,3},A,x B{1,2,3},B,y >one_mouse.csv
    design A1 A B1 B B2 B
    chromdom import -q states.tsv -o bare.crs
    for options in '--design design.tsv' '--contrast A1,B1' '--design one_mouse.csv'; do
        # shellcheck disable=SC2086 # several words
        chromdom diff -q $options bare.crs 2>said -o found.crs
        grep -q 'too few replicates to test.*no false discovery rate' said
        same "$(rows q <found.crs | sort -u)" NA
    done
    same "$(chromdom diff -q --contrast A1,B1 --table states states.crs 2>said | column_of tested | sort -u)" no
}

@test "genes are paired by name, and a deeper group is no change" {
    awk -v OFS='\t' 'BEGIN {
        srand(3); print "sample", "chrom", "start", "end", "name", "a", "b"
        for (s = 0; s < 6; s++) for (i = 0; i < 600; i++) {
            if (s == 1 && i % 50 == 0) continue
            high = int(i / 20) % 2; if (s > 2 && i % 80 >= 25 && i % 80 < 30) high = 0
            print substr("AAABBB", s + 1, 1) s % 3 + 1, "chr1", 1000 * i, 1000 * i + 500, "G" i, 1 + 4 * high + 2 * rand(), 1 + rand()
        }
    }' >genes.tsv
    chromdom import -q --design design.tsv genes.tsv | chromdom train -q -k 2 -e gaussian | chromdom decode -q -o genes.crs
    same "$(chromdom diff -q genes.crs | rows name,size,marks)" \
        "$(for region in {1..8}; do seq -f "G%.0f 1 a down" $((80 * region - 55)) $((80 * region - 51)); done)"
    same "$(chromdom diff -q --records genes.crs | rows name,change | grep -vc unchanged)" 40
    awk -v OFS='\t' 'NR > 1 { i = substr($5, 2); $6 = (int(i / 20) % 2 * 4 + 1 + 2 * rand()) * ($1 ~ /B/ ? 3 : 1) } 1' genes.tsv |
        chromdom import -q --design design.tsv | chromdom train -q -k 2 -e gaussian --depth none | chromdom decode -q -o deep.crs
    between "$(chromdom compare -q --samples A1,B1 deep.crs | column_of agreement)" 0 0.6
    same "$(chromdom diff -q deep.crs 2>said | rows start)" ''
    grep -q 'a is 3 times as high in B' said
    chromdom train -q -k 2 -e gaussian deep.crs | chromdom decode -q -o scaled.crs
    same "$(chromdom compare -q --samples A1,B1 scaled.crs | column_of agreement)" 1
    same "$(chromdom diff -q scaled.crs 2>said | rows start)" ''
    exits 1 grep 'times as high' said

    same "$(chromdom scale -q --log1p genes.crs | chromdom diff -q | rows size,marks | uniq -c | xargs)" '40 1 NA'
    chromdom select -q --drop a genes.crs | chromdom diff -q 2>said | rows size,marks >found
    grep -q "no column matches 'a'.*Only the states are used" said
    same "$(uniq -c found | xargs)" '40 1 NA'
    awk 'BEGIN { print "name,a"; for (i = 0; i < 600; i++) print "G" i "," 2 }' >flat.csv
    chromdom select -q --drop a genes.crs | chromdom join -q flat.csv | chromdom diff -q 2>said | rows size,marks | cmp - found
    grep -q 'do not follow from its marks' said
}

# counts AWK: 3,000 bins of three marks and an input in six samples. Every 30 bins have one mark
# enriched, or none. AWK may change mean[1..4] of bin i, with `second` set in the samples B1 to B3.
counts() {
    awk -v OFS='\t' '
        function poisson(mean,    n, left) { for (left = -log(rand()); left < mean; left -= log(rand())) n++; return n + 0 }
        BEGIN {
            srand(5); print "sample", "chrom", "start", "end", "H3K4me3", "H3K36me3", "H3K27me3", "input"
            for (s = 0; s < 6; s++) for (i = 0; i < 3000; i++) {
                for (m = 1; m <= 4; m++) mean[m] = m < 4 && int(i / 30) % 6 == m ? 16 : 2
                second = s > 2; '"$1"'
                print (second ? "B" : "A") s % 3 + 1, "chr1", 200 * i, 200 * i + 200, poisson(mean[1]), poisson(mean[2]), poisson(mean[3]), poisson(mean[4])
            }
        }' | chromdom import -q --design design.tsv
}

# Five stretches gain H3K27me3, and five others have five times the copies.
GAINS='if (second && i % 540 >= 120 && i % 540 < 150 && i < 2700) mean[3] = 16
    if (second && i % 540 >= 300 && i % 540 < 330) for (m = 1; m <= 4; m++) mean[m] *= 5'

@test "short gains in copy number are no changes: in bins with no control, and in genes with one" {
    counts "$GAINS" >bins.crs
    chromdom select -q --drop input bins.crs | chromdom train -q -k 5 | chromdom decode -q -o decoded.crs
    same "$(chromdom diff -q decoded.crs | rows start,marks | xargs)" "$(seq -f '%.0f H3K27me3 up' 24000 108000 500000 | xargs)"

    awk -v OFS='\t' 'BEGIN { for (i = 0; i < 100; i++) print "chr1", 6000 * i + 3000, 6000 * i + 4000, "G" i, 0, "+" }' >genes.bed
    chromdom tss-window -q --genes genes.bed bins.crs | chromdom train -q -k 5 -e gaussian | chromdom decode -q -o genes.crs
    same "$(chromdom diff -q genes.crs | rows name | xargs)" 'G4 G22 G40 G58 G76'
    same "$(chromdom select -q --drop 'H3*' genes.crs | chromdom diff -q --fdr 1 | rows name | wc -l)" 10
}

@test "the states that annotate gives to genes are checked against the marks" {
    counts "$GAINS" | chromdom train -q -k 5 | chromdom decode -q -o decoded.crs
    awk -v OFS='\t' 'BEGIN { for (i = 0; i < 100; i++) print "chr1", 6000 * i + 3000, 6000 * i + 4000, "G" i, 0, "+" }' >genes.bed
    chromdom annotate -q --genes genes.bed decoded.crs -o genes.crs
    same "$(chromdom diff -q genes.crs | rows name,marks | xargs)" "$(seq -f 'G%.0f H3K27me3_near_tss up' 4 18 76 | xargs)"
}

@test "a mark that one group has nowhere is refused, and a weaker one is noted" {
    counts 'if (second) mean[3] = 2' | chromdom train -q -k 4 2>said | chromdom decode -q -o lost.crs 2>said
    fails 1 'H3K27me3 is enriched in A, but hardly anywhere in B' chromdom diff lost.crs
    counts 'if (second && mean[3] > 2) mean[3] = 6' | chromdom train -q -k 4 | chromdom decode -q | chromdom diff 2>said | rows start >found
    grep -q 'H3K27me3 stands out less in B' said
    same "$(cat found)" ''
}

@test "a chromosome that one group lacks has no unchanged genes, and counts in no table" {
    { letters A{1,2,3}=1122 B{1,2,3}=1111 | chromdom view; printf 'A%d\tchr0\t0\t200\t2\n' 1 2 3; } |
        chromdom import -q --design design.tsv -o small.crs
    printf '%s\t%d\t%d\t%s\t0\t+\n' chr0 0 100 untested chr1 0 100 kept chr1 500 600 changed >genes.bed
    same "$(chromdom diff -q --fdr 1 small.crs | chromdom annotate -q --genes genes.bed --per gene --flank 0 | rows name,change | xargs)" \
        'kept unchanged changed 2_to_1'
    same "$(chromdom diff -q --fdr 1 --table states small.crs | cut -f 3,4 | sed 1d | xargs)" '2 4 2 0'
}

@test "what cannot be compared is refused by name" {
    fails 1 condition chromdom diff <(chromdom import -q states.tsv)
    fails 2 'two of these, as FROM,TO: A, B' chromdom diff --contrast A,C states.crs
    fails 2 'two of these' chromdom diff --contrast A,A states.crs
    fails 1 donor chromdom diff --block donor states.crs
    fails 2 'not both' chromdom diff --records --table states states.crs
    fails 1 'no record has a state in both' chromdom diff --design design.tsv <(letters A{1,2,3}=11-- B{1,2,3}=--11)
    printf '%s\n' sample,chrom,start,end,state a,chr1,0,800,1 a,chr1,800,5000,2 b,chr1,0,1200,1 b,chr1,1200,5000,2 >cuts.csv
    fails 1 'different intervals, as at chr1:1200' chromdom diff --contrast a,b <(chromdom import -q cuts.csv)
    printf '%s\tA\n' {A,B}{1,2,3} >one.tsv
    fails 1 'the only condition is A' chromdom diff --design one.tsv states.crs
    for sample in 1 2; do
        awk -v s=$sample 'BEGIN { srand(s); print "sample,x"; for (i = 0; i < 50; i++) print "s" s "," rand() }' |
            chromdom import -q | chromdom train -q -k 2 -e gaussian | chromdom decode -q -o $sample.crs
    done
    chromdom cat -q 1.crs 2.crs -o both.crs 2>/dev/null
    fails 1 'different models' chromdom diff --contrast s1,s2 both.crs
}

@test "a simulated study: its changes and their marks are found, with or without stored posteriors" {
    slow_test
    need_program bedtools
    simulate --seed 3
    chromdom diff -q study.crs -o found.crs
    rows chrom,start,end <found.crs | tr ' ' '\t' >found.bed
    true=$(wc -l <truth/differences.bed)
    between "$(bedtools intersect -u -a truth/differences.bed -b found.bed | wc -l)" $((true * 85 / 100)) "$true"
    between "$(bedtools intersect -v -b truth/differences.bed -a found.bed | wc -l)" 0 $((true / 20))
    chromdom view found.crs | awk -F'\t' '$6 ~ /^transcribed/ { n++; right += $13 ~ /H3K36me3 down/ } END { exit !(n > 0 && right == n) }'
    same "$(chromdom decode -q --posteriors study.crs | chromdom diff -q | chromdom view)" "$(chromdom view found.crs)"
}

@test "conditions that differ only in depth, efficiency and copy number give nothing" {
    slow_test
    simulate --seed 4 --changed 0 --b-depth 0.4 --b-efficiency 0.6
    same "$(chromdom diff -q study.crs | rows start)" ''
    between "$(chromdom compare -q --samples A1,B1 study.crs | column_of changed_domains)" 200 100000
    same "$(chromdom annotate -q --genes genes.bed study.crs | chromdom diff -q | rows name)" ''
    chromdom tss-window -q --genes genes.bed study.crs | chromdom train -q -k 5 --depth none 2>said |
        chromdom decode -q -o genes.crs 2>said
    between "$(chromdom compare -q --one-way --samples A1,B1 genes.crs 2>said | column_of agreement)" 0 0.5
    same "$(chromdom diff -q genes.crs 2>said | rows name)" ''
    same "$(chromdom train -q -k 5 genes.crs | chromdom decode -q | chromdom diff -q 2>said | rows name)" ''
}

@test "real replicates give nothing on any split" {
    need_data
    slow_test
    chromdom bin -q --sheet "$DATA/cuttag_3x2x3/sheet.tsv" --regions "$DATA/cuttag_3x2x3/region.bed" |
        chromdom train -q -k 5 | chromdom decode -q -o real.crs
    samples=({C,T}_rep{1,2,3})
    for pair in 12 13 14 15 23 24 25 34 35 45; do
        for i in 0 1 2 3 4 5; do echo "${samples[i]},$([[ 0$pair = *$i* ]] && echo A || echo B)"; done >split.csv
        chromdom diff -q --design split.csv real.crs | rows start
    done >called
    between "$(wc -l <called)" 0 2
}

@test "Roadmap's ES cells differ from its brains, and the brains do not" {
    need_data
    folder=$DATA/roadmap_published/chr22_18state
    chromdom import -q --format chromhmm "$folder"/*.bed.gz -o roadmap.crs
    chromdom diff -q --design "$folder/groups.tsv" --table states roadmap.crs >table
    between "$(column_of lost_regions <table | awk '{ n += $1 } END { print n }')" 500 5000
    # State 14 is the bivalent promoter, which ES cells are known for.
    awk '$1 == 14 { exit !($5 > 10 * $6) }' table
    design E067 A E069 A E072 A E068 B E071 B E073 B E074 B
    same "$(chromdom diff -q --design design.tsv roadmap.crs 2>/dev/null | rows start)" ''
}
