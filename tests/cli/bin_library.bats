#!/usr/bin/env bats
# What bin measures of each library: its duplicates and the length of its fragments.
load helpers
load bin_helpers

# measured ARGUMENT...: [duplicates, fragment_length] of the first column.
measured() {
    chromdom bin -q --width 100000 "$@" | chromdom view --format header |
        jq -c '.columns[2].attributes | .duplicates + .fragment_length'
}

# near VALUE EXPECTED TOLERANCE
near() {
    same "$(jq -n "$1 != null and ($1 - $2 | fabs) <= $3")" true || { echo "$1 is not near $2"; return 1; }
}

# single_reads COUNT LENGTH COPIES: reads of fragments around 500 sites, or anywhere for length 0.
single_reads() {
    awk -v count="$1" -v size="$2" -v copies="$3" -v OFS='\t' 'BEGIN {
        srand(7)
        for (i = 0; i < 500; i++) site[i] = 1000 + int(rand() * 5e6)
        for (i = 0; i < count; i++) {
            middle = size && i % 3 == 0 ? site[int(rand() * 500)] + int((rand() - rand()) * 150) : 1000 + int(rand() * 5e6)
            half = int(size / 2 + (rand() - rand()) * 20); plus = rand() < 0.5
            start = plus ? middle - half : middle + half - 36
            do print "chr1", start, start + 36, ".", 60, plus ? "+" : "-"; while (rand() < copies)
        }
    }'
}

@test "duplicates are those flagged and those that repeat a 5' end and strand" {
    # Of five usable reads one is flagged, and one ends where another does.
    sam '0 chr1 101 50M' '16 chr1 101 50M' '16 chr1 111 40M' '0 chr2 101 50M' '1024 chr1 301 50M' \
        '256 chr1 101 50M' '1024 chr1 301 50M * 0 0 3' '0 chr1 101 50M * 0 0 3' >a.sam
    same "$(measured --min-mapq 10 a.sam)" '[0.4,null]'
    same "$(measured --min-mapq 10 --keep-duplicates a.sam)" '[0.4,null]'
    same "$(measured --min-mapq 10 --preset deeptools a.sam)" '[0.4,null]'
    rows 'chr2 0 400' >regions.bed
    same "$(measured --regions regions.bed a.sam)" '[0,null]'
}

@test "pairs repeat by both ends, and have their median length" {
    sam '99 chr1 101 50M = 201 150' '147 chr1 201 50M = 101 -150' '83 chr1 201 50M = 101 -150' \
        '99 chr1 101 50M = 211 160' '99 chr1 101 50M = 451 400' '1171 chr1 201 50M = 101 -150' >a.sam
    same "$(measured a.sam)" '[0.25,155]'
}

@test "a fragment file's counts are believed, and scores, names and barcodes are told apart" {
    rows 'chr1 0 100 a 1' 'chr1 0 120 a 3' >counts.fragments
    same "$(measured counts.fragments)" '[0.5,110]'
    rows 'chr1 0 100 a 60' 'chr1 0 100 b 42' 'chr1 0 120 c 60' 'chr1 5 120 d 60' >scores.fragments
    same "$(measured scores.fragments)" '[0.25,107.5]'
    rows 'chr1 0 100 AAAACCCC' 'chr1 0 100 AAAAGGGG' >cells.fragments
    same "$(measured cells.fragments)" '[0,100]'
}

@test "a library that is empty or absent has no measures, also after cat" {
    : >empty.bed
    rows 'chr1 0 100 a 1' >a.fragments
    rows 'one K4 a.fragments' 'two K4 empty.bed' 'three K9 a.fragments' >sheet
    same "$(measured --sheet sheet 2>/dev/null)" '[0,null,null,100,null,null]'
    chromdom bin -q --sample one K4=a.fragments -o one.crs
    rows 'chr1 0 100 1' >a.bedgraph
    chromdom bin -q K4=a.bedgraph | chromdom cat one.crs - 2>said |
        chromdom view --format header | jq -e '.columns[2].attributes.duplicates == [0, null]'
}

@test "a large library is sampled closely, and alike in any order" {
    single_reads 220000 260 0.25 >sorted.bed
    shuf --random-source sorted.bed sorted.bed >shuffled.bed
    result=$(measured sorted.bed)
    same "$(measured shuffled.bed)" "$result"
    near "$(jq '.[0]' <<<"$result")" "$(awk '!seen[$2 $6]++ { n++ } END { print 1 - n / NR }' sorted.bed)" 0.01
    near "$(jq '.[1]' <<<"$result")" 260 10
}

@test "a tower of duplicates counts whether or not it is sampled" {
    awk -v OFS='\t' 'BEGIN { for (i = 0; i < 200000; i++) print "chr1", 7 * i, 7 * i + 150 }' >a.fragments
    same "$(measured a.fragments)" '[0,150]'
    awk -v OFS='\t' 'BEGIN { for (i = 0; i < 50000; i++) print "chr1", 7, 157 }' >>a.fragments
    near "$(measured a.fragments | jq '.[0]')" 0.2 0.01
}

@test "scattered single reads have no fragment length" {
    same "$(single_reads 50000 0 0 | measured - | jq '.[1]')" null
}
