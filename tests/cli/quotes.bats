#!/usr/bin/env bats
load helpers
load helpers_tables

@test "a quote inside a plain cell is text, also beside a quoted cell" {
    printf 'g,size,note\nA,5",x\nB,7","y, z"\n' >in.csv
    same "$(imported in.csv)" $'g\tsize\tnote\nA\t5"\tx\nB\t7"\ty, z'
}

@test "quotes that are text do not hide where the rows of a long table end" {
    awk 'BEGIN { print "n\tnote\n0\t5\""; while (i++ < 20000) printf "%d\t\"a\nb\nc\"\n", i }' >in.tsv
    imported in.tsv | cmp - in.tsv
    sed '2s/.*/# a 5" note/' in.tsv | imported | cmp - <(sed 2d in.tsv)
}

@test "a quoted cell may have more lines than a block has records" {
    awk 'BEGIN { printf "n\tnote\n1\tx\n2\t\""; while (i++ < 9000) print "a"; print "b\"\n3\ty" }' >in.tsv
    imported in.tsv | cmp - in.tsv
}

@test "genes in BED are unquoted and trimmed as a table's cells are" {
    table 'chrom start end x' 'chr1 0 100 1' 'chr1 100 200 2' | chromdom import -q -o bins.crs
    printf '%b\n' '"chr1" 10 50 "a b" 0 "+"' 'chr1\t20\t50\t"B""ALPHA"\t0\t+' \
        'chr1\t30\t50\tc\xc2\xa0\t0\t+' 'chr1\t40\t50\tN/A\t0\t+' >genes.bed
    chromdom tss-window -q --genes genes.bed --flank 10 bins.crs | chromdom view >out.tsv
    same "$(column_of name <out.tsv)" $'a b\nB"ALPHA\nc\nchr1:41-50:+'
}

@test "annotations keep a quote in a gene's name, and have no term for a missing cell" {
    table 'name state' 'B"ALPHA 1' 'b 1' 'c 2' 'd 2' | chromdom import -q -o genes.crs
    printf 'DB\tX\t%s\t\tGO:1\tREF\tIEA\t\tP\t"name\n' 'B"ALPHA' '"b"' >terms.gaf
    fails 0 'terms.gaf: 2 genes matched' chromdom enrich --terms terms.gaf genes.crs
    table 'b GO:1' 'c N/A' 'd N/A' >terms.tsv
    chromdom enrich -q --terms terms.tsv --min-size 1 genes.crs >out.tsv
    same "$(column_of term <out.tsv | sort -u)" GO:1
}
