#!/usr/bin/env bats
load helpers
load helpers_tables

# shape ROW...: the kind and bin width of a table of chrom, start and end.
shape() {
    table 'chrom start end' "$@" | chromdom import -q | in_header '[.kind, .bin_width]'
}

@test "records are sorted by chromosome and position, and ties keep their order" {
    table 'name chrom start end strand' 'd chr10 5 9 +' 'b chr2 100 900 -' 'e chrX 1 2 +' \
        'a2 chr2 500 700 +' 'a1 chr2 500 600 +' 'c chr2 950 990 .' >in.tsv
    same "$(imported <in.tsv | column_of name | xargs)" 'a2 a1 b c d e'
}

@test "a shuffled table gives the same stream as a sorted one, on any number of threads" {
    awk 'BEGIN { srand(1); for (c = 1; c <= 3; c++) for (i = 0; i < 12000; i++)
        printf "chr%d\t%d\t%d\t%.6g\tt%d\n", c, i * 50, i * 50 + 50, rand(), i }' >rows
    { table 'chrom start end x note'; cat rows; } >sorted.tsv
    { table 'chrom start end x note'; sort -k4,4 rows; } >shuffled.tsv
    chromdom import -q -t 1 shuffled.tsv -o one.crs
    chromdom import -q -t 5 shuffled.tsv -o five.crs
    cmp one.crs five.crs
    chromdom view one.crs | cmp - sorted.tsv
    same "$(in_header .bin_width <one.crs)" 50
}

@test "the tss is the position, and may be the only coordinate" {
    same "$(table 'chrom start end tss' 'c 10 90 80' 'c 20 30 20' 'c 40 50 NA' | imported)" \
        "$(table 'chrom start end tss' 'c 20 30 20' 'c 40 50 40' 'c 10 90 80')"
    same "$(table 'Chromosome TSS x' '1 1e+05 7' '1 5000000000 8' | imported)" \
        "$(table 'chrom start end tss x' '1 100000 100001 100000 7' '1 5000000000 5000000001 5000000000 8')"
    table 'chrom start end tss' 'c 50000 50200 1' >flag.tsv
    fails 1 'the position of a TSS' chromdom import flag.tsv
    same "$(chromdom import -q --signal tss flag.tsv | with_role signal)" tss
}

@test "a table with no coordinates is one sequence in file order, or one for each --sequence" {
    table 'run x' 'b 3' 'a 1' 'b 2' >in.tsv
    same "$(imported <in.tsv)" "$(cat in.tsv)"
    same "$(imported --sequence RUN <in.tsv)" "$(table 'run x' 'b 3' 'b 2' 'a 1')"
    table 'chrom from x' 'c 5 1' | chromdom import 2>&1 >/dev/null | grep 'no column named start or tss'
    fails 1 series chromdom import --sequence series in.tsv
    fails 2 'same column' chromdom import --sequence run --id run in.tsv
}

@test "numbers come back as they went in" {
    printf '%s\n' x 0.1 0.30000000000000004 -1.5e-07 16777217 9007199254740992 1e+300 NA Inf 255 >in.tsv
    same "$(imported <in.tsv)" "$(cat in.tsv)"
}

@test "ids are found and kept as text, and only measurements are signal" {
    table 'entrez chrom start end symbol length rpkm H3K4me3' '007 c 1 9 Nan 8 0.5 3' >in.tsv
    chromdom import in.tsv -o in.crs 2>notes
    grep -q "the ids are in column 'symbol'" notes
    same "$(with_role signal <in.crs)" 'rpkm H3K4me3'
    same "$(chromdom view in.crs | sed 1d)" "$(table 'c 1 9 007 Nan 8 0.5 3')"
    same "$(chromdom import -q --id entrez in.tsv | with_role id)" entrez
    same "$(chromdom import -q --signal 'H3*' in.tsv | with_role signal)" H3K4me3
    same "$(table 'probe x' 'p1 1' | chromdom import -q | with_role id)" probe
}

@test "states and labels keep their roles" {
    table 'x State label posterior_1 q' '1.5 2 active 0.25 0.5' | chromdom import -q -o in.crs
    same "$(in_header '[.columns[].role]' <in.crs)" '["signal","state","label","other","other"]'
    same "$(table 'x state' '1 0' | chromdom import -q | with_role other)" state
}

@test "records on one grid are bins" {
    same "$(shape 'a 0 200' 'a 200 400' 'a 800 850' 'b 0 100')" '["bins",200]'
    same "$(shape 'a 0 200' 'a 200 300' 'a 400 600')" '["rows",0]'
    same "$(shape 'a 0 200' 'a 200 400' 'a 500 700')" '["rows",0]'
    same "$(shape 'a 200 400' 'a 0 200' 'a 200 400')" '["rows",0]'
    same "$(shape 'a 0 200' 'a 200 400' 'b 0 100' 'b 100 200')" '["rows",0]'
    same "$(shape 'a 0 200' 'a 1000 1200')" '["rows",0]'
}

@test "a sample column makes samples, whose totals are their library sizes" {
    table 'sample chrom start end n x d' 'k c 0 5 3 0.5 -1' 'g c 0 5 10 1 2' 'k c 5 10 4 2 5' >in.tsv
    same "$(imported <in.tsv | column_of sample | xargs)" 'k k g'
    same "$(chromdom import -q in.tsv | in_header '[.samples, .columns[2:][].attributes.library_size]')" \
        '[["k","g"],[7,20],null,null]'
    table 'sample x' 'a 1' 'NA 2' >bad.tsv
    fails 1 'line 3: the row has no sample' chromdom import bad.tsv
}

@test "one-based tables give the same records as zero-based ones" {
    expected=$(table 'chrom start end strand' '1 200 400 -')
    same "$(table 'chrom start end strand' '1 201 400 -' | imported --coordinates one-based)" "$expected"
    same "$(table 'chromosome_name start_position end_position strand' '1 201 400 -1' | imported)" "$expected"
    table 'seqnames start end strand width' '1 201 400 - 200' >ranges.tsv
    same "$(imported <ranges.tsv | cut -f 1-4)" "$expected"
    same "$(imported --coordinates zero-based <ranges.tsv | column_of start)" 201
    table 'chrom start end' '1 0 400' >zero.tsv
    fails 1 'a one-based coordinate' chromdom import --coordinates one-based zero.tsv
}

@test "featureCounts' genes span their exons" {
    { echo '# Program:featureCounts v2.0.3; Command:"featureCounts" "-a" "genes.gtf"'
        table 'Geneid Chr Start End Strand Length a.bam' 'G1 chr1;chr1 501;101 600;200 -;- 200 7' \
            'G2 chrX;chrY 11;1 20;90 +;+ 100 0'; } >counts.txt
    same "$(imported <counts.txt)" \
        "$(table 'chrom start end Geneid strand Length a.bam' 'chr1 100 600 G1 - 200 7' 'chrX 10 20 G2 + 100 0')"
    same "$(chromdom import -q counts.txt | with_role signal)" a.bam
    sed -i 's/501;/x;/' counts.txt
    fails 1 "line 3: column 'Start'" chromdom import counts.txt
}

@test "deepTools' counts are bins" {
    table "#'chr' 'start' 'end' 'k4.bam'" 'c 200 400 nan' 'c 0 200 3.0' | chromdom import -q -o in.crs
    same "$(chromdom view in.crs)" "$(table 'chrom start end k4.bam' 'c 0 200 3' 'c 200 400 NA')"
    same "$(in_header .bin_width <in.crs)" 200
}

@test "rows without coordinates are counted, and bad coordinates are errors" {
    same "$(table 'chrom start end' 'c 1 2' 'NA 1 2' 'c NA NA' | chromdom import -q | in_header '.history[0].counts[]')" \
        '{"kept":1,"without coordinates":2}'
    for case in "c 1.5 9 +|column 'start': expected a coordinate" "c -1 9 +|found '-1'" \
        'c 1 1e13 +|below 2^40' 'c 9 1 +|an end at or after the start' 'c 1 9 up|expected a strand' \
        'c NA 9 +|no row of'; do
        table 'chrom start end strand' "${case%|*}" >in.tsv
        fails 1 "${case#*|}" chromdom import in.tsv
    done
}

@test "repeated ids are kept unless --repeated says otherwise" {
    table 'gene x' 'A 1' 'B 2' 'A 3' 'NA 4' 'NA 5' >in.tsv
    for case in 'all|1 2 3 4 5' 'first|1 2 4 5' 'last|2 3 4 5' 'drop|2 4 5'; do
        same "$(imported --repeated "${case%|*}" <in.tsv | column_of x | xargs)" "${case#*|}"
    done
    same "$(imported <in.tsv)" "$(cat in.tsv)"
    fails 1 "lines 2 and 4: 'A' is repeated" chromdom import --repeated error in.tsv
    same "$(table 'sample gene x' 's A 1' 't A 2' | imported --repeated drop | column_of x | xargs)" '1 2'
    table x 1 >bare.tsv
    fails 2 'needs ids' chromdom import --repeated first bare.tsv
}

@test "no rows, and no values, make sound streams" {
    same "$(table 'chrom start end x' | imported)" "$(table 'chrom start end x')"
    same "$(table x NA NA | imported)" "$(table x NA NA)"
}

@test "a folder is read as ChromHMM's" {
    mkdir bins
    table 'K562 chr1' 'a b' '0 1' '1 0' >bins/K562_chr1_binary.txt
    same "$(imported --width 100 bins | column_of end | xargs)" '100 200'
    table x 1 >in.tsv
    fails 2 'only for --format chromhmm' chromdom import --width 100 in.tsv
    fails 2 'one table' chromdom import in.tsv in.tsv
}

@test "the mouse table comes back line for line" {
    need_data
    genes=$DATA/mesc_7marks/genes.mm9.tsv.gz
    cmp <(imported "$genes" | sort) <(gzip -dc "$genes" | sort)
}

@test "0/1 calls of several samples get no library sizes" {
    table 'sample call n' 'a 1 2' 'a 0 NA' 'b 1 1' 'b 1 3' >in.tsv
    same "$(chromdom import -q in.tsv | in_header '[.columns[].attributes.library_size]')" '[null,[4,4]]'
}

@test "one-based bins are known by their grid, and MACS's table by its header" {
    table 'chr start end n' 'c 1 200 4' 'c 201 400 5' 'c 401 450 6' >one.tsv
    same "$(imported <one.tsv)" "$(table 'chrom start end n' 'c 0 200 4' 'c 200 400 5' 'c 400 450 6')"
    same "$(chromdom import -q one.tsv | in_header .bin_width)" 200
    same "$(imported --coordinates zero-based <one.tsv | column_of start | xargs)" '1 201 401'
    same "$(table 'chr start end n' 'c 1 201 4' 'c 201 401 5' | imported | column_of start | xargs)" '1 201'
    same "$(table 'chr start end abs_summit' 'c 201 400 300' | imported | column_of start)" 200
}

@test "measurements titled sample are refused, and numbered samples are not" {
    table 'gene control sample' 'a 3 15' 'b 2 11' 'c 2 12' 'd 0 7' 'e 1 30' >in.tsv
    fails 1 "column 'sample' should name samples" chromdom import in.tsv
    same "$(table 'sample x' '1 5' '2 5' '1 6' '2 6' '1 7' '2 7' | chromdom import -q | in_header .samples)" '["1","2"]'
    same "$(table 'sample x' '7 5' '7 6' '3 5' '3 6' | chromdom import -q | in_header .samples)" '["7","3"]'
}

@test "BED's score is not signal" {
    same "$(table 'chrom start end name score strand k4' 'c 0 9 a 0 + 2' | chromdom import -q | with_role signal)" k4
}

@test "two spellings of a chromosome in one table are named" {
    table 'chrom start end x' 'chr1 0 9 1' 'chr2 0 9 1' 'Chr1 20 25 2' >in.tsv
    fails 0 "has both 'chr1' and 'Chr1'" chromdom import -q in.tsv
}
