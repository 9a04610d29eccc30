#!/usr/bin/env bats
# Filters that work on each sample alone hold one sample at a time.
load helpers

# genome FILE CHROMOSOME DEPTH: 1.2 million bins, of which the first 300 have 20 reads for each
# unit of depth.
genome() {
    printf '%s\t240000000\n' "$2" >sizes
    awk -v OFS='\t' -v chrom="$2" -v n=$((6000 * $3)) \
        'BEGIN { while (n--) print chrom, n % 300 * 200, n % 300 * 200 + 50, "r", 60, "+" }' >reads.bed
    chromdom bin -q --sizes sizes x=reads.bed -o "$1"
}

before_test() {
    genome reference.crs 1 1
    genome A.crs chr1 2
    genome B.crs chr1 5
    chromdom cat -q A.crs B.crs -o both.crs
}

@test "a sample is written before the next has arrived whole" {
    head -c -1 both.crs >cut.crs
    for filter in "scale --z" "scale --smooth 1" binarize quantile-normalize \
        "nb-normalize --reference reference.crs"; do
        read -ra words <<<"$filter"
        exits 1 chromdom "${words[@]}" -q cut.crs >partial.crs 2>said
        grep -q "cut short" said
        exits 1 chromdom view partial.crs >partial.tsv 2>said
        same "$filter: $(sed -n 2p partial.tsv | cut -f1)" "$filter: A"
    done
}

@test "nb-normalize gives each large sample its own depth, and speaks of chromosomes once" {
    chromdom nb-normalize --table fit --reference reference.crs both.crs >fit.tsv 2>said
    same "$(column_of factor <fit.tsv | xargs)" "2 5"
    same "$(grep -c chr1 said)" 1
    chromdom nb-normalize -q --reference reference.crs both.crs | chromdom select -q --where 'x>0' |
        chromdom view >scaled.tsv
    same "$(cut -f1,5 scaled.tsv | uniq -c | xargs)" "1 sample x 300 A 20 300 B 20"
}

@test "nb-normalize finds each large sample's partner, in whatever order they stand" {
    chromdom cat -q B=A.crs A=B.crs -o swapped.crs
    chromdom nb-normalize -q --table fit --reference swapped.crs both.crs >fit.tsv
    same "$(column_of factor <fit.tsv | xargs)" "0.4 2.5"
}
