#!/usr/bin/env bats
# `chromdom bin` on tracks and peaks.
load helpers
load bin_helpers

# random_track SEED: a bedGraph with gaps, short and long intervals, and values that floats hold.
random_track() {
    rows 'chr1 1500077' 'chr2 333' 'chr3 900' >sizes
    awk -v seed="$1" -v OFS='\t' 'BEGIN { srand(seed) } $1 != "chr3" {
        for (at = 0; at < $2; at = end) {
            if (rand() < 0.3) at += int(rand() * 150)
            end = at + 1 + int(rand() * (rand() < 0.1 ? 700 : 40))
            if (at < $2) print $1, at, (end < $2 ? end : $2), int(rand() * 80) / 8 - 2
        }
    }' sizes
}

# means WIDTH UNCOVERED <BEDGRAPH
means() {
    awk -v width="$1" -v uncovered="$2" '
        NR == FNR { name[NR] = $1; size[NR] = $2; next }
        { for (at = $2; at < $3; at = stop) {
            bin = int(at / width); stop = (bin + 1) * width; if (stop > $3) stop = $3
            sum[$1, bin] += $4 * (stop - at); covered[$1, bin] += stop - at } }
        END { for (c = 1; c in name; c++) for (bin = 0; bin * width < size[c]; bin++) {
            bases = size[c] - bin * width; if (bases > width) bases = width
            if (uncovered == "missing") bases = covered[name[c], bin]
            if (bases) printf "%.17g\n", sum[name[c], bin] / bases; else print "NA" } }' sizes -
}

in_full() {
    tr ' ' '\n' | awk '$1 == "NA" { print; next } { printf "%.17g\n", $1 }'
}

# to_bigwig FILE <PYTHON: the lines add entries to `track`, whose chromosomes are in ./sizes.
to_bigwig() {
    /usr/bin/python3 -c 'import pyBigWig' 2>/dev/null || skip 'pyBigWig is not installed'
    /usr/bin/python3 -c "import pyBigWig
track = pyBigWig.open('$1', 'w')
track.addHeader([(line.split()[0], int(line.split()[1])) for line in open('sizes')])
$(cat)
track.close()"
}

bedgraph_to_bigwig() {
    to_bigwig "$2" <<END
names, starts, ends, values = zip(*map(str.split, open('$1')))
track.addEntries(list(names), [*map(int, starts)], ends=[*map(int, ends)], values=[*map(float, values)])
END
}

@test "uncovered bases are zero, or missing on request" {
    rows 'chr1 650' >sizes
    rows 'chr1 0 100 4' 'chr1 400 500 NA' 'chr1 600 625 4' >a.bedGraph
    same "$(binned --sizes sizes a.bedGraph)" '2 0 0 2'
    said '2 track intervals kept, 1 with no value'
    same "$(binned --sizes sizes --uncovered missing a.bedGraph)" '4 NA NA 4'
}

@test "a bin with one value throughout has exactly that value" {
    rows 'chr1 0 70 0.07' 'chr1 70 450 0.07' 'chr1 450 600 0.07' 'chr1 610 713 0.11' >a.bg
    same "$(binned --uncovered missing a.bg)" '0.07 0.07 0.07 0.11'
}

@test "bedGraph in any order, and bigWig, give the means that awk works out" {
    random_track 1 >a.bedGraph
    sort -k4,4n a.bedGraph | gzip >shuffled.txt.gz
    bedgraph_to_bigwig a.bedGraph a.bw
    for case in '7 zero' '200 missing'; do
        read -r width uncovered <<<"$case"
        means "$width" "$uncovered" <a.bedGraph >expected
        for file in a.bedGraph shuffled.txt.gz a.bw; do
            binned --sizes sizes --width "$width" --uncovered "$uncovered" "$file" | in_full | cmp - expected
        done
    done
    chromdom bin -q -t 1 --width 3 a.bw -o one.crs
    chromdom bin -q -t 7 --width 3 a.bw -o seven.crs
    cmp one.crs seven.crs
    same "$(binned <a.bw)" "$(binned a.bw)"
}

@test "tracks on the grid keep their values, however narrowly these are stored" {
    rows 'chr1 90000' >sizes
    for scale in 1 300 -70000 0.125; do
        awk -v scale="$scale" -v OFS='\t' 'BEGIN { srand(4)
            for (at = 0; at < 89000; at = end) {
                end = at + 10 * (1 + int(rand() * 90))
                if (rand() < 0.8) print "chr1", at, end, (1 + int(rand() * 200)) * scale
            } }' >a.bg
        binned --sizes sizes --width 10 --uncovered missing a.bg | in_full | cmp - <(means 10 missing <a.bg)
    done
}

@test "regions and a blacklist apply to tracks" {
    random_track 2 >a.bedGraph
    rows 'chr1 100 500' 'chr1 900000 900001' 'chr2 300 333' >regions.bed
    rows 'chr1 200 201' >black.bed
    same "$(chromdom bin -q --sizes sizes --regions regions.bed --blacklist black.bed a.bedGraph | chromdom view)" \
        "$(chromdom bin -q --sizes sizes a.bedGraph | chromdom view | awk -v OFS='\t' '
            $1 $2 == "chr1200" { $4 = "NA" } NR <= 4 || $2 == 900000 || $1 $2 == "chr2200"')"
}

@test "wig counts from one, and equals bedGraph and each kind of bigWig section" {
    rows 'chr1 1000' 'chr2 400' >sizes
    rows 'chr1 200 250 4' 'chr1 300 350 8' 'chr1 400 450 2' 'chr2 199 201 100' 'chr2 300 302 50' >a.bedGraph
    printf '%s\n' 'track type=wiggle_0' 'fixedStep chrom=chr1 start=201 step=100 span=50' 4 8 2 \
        'variableStep  chrom=chr2 span=2' '200 100' $'301\t50' >a.wig
    { echo '#bedGraph section chr1:200-450'; head -3 a.bedGraph; tail -3 a.wig; } >mixed.wig
    to_bigwig a.bw <<END
track.addEntries('chr1', 200, values=[4.0, 8.0, 2.0], span=50, step=100)
track.addEntries('chr2', [199, 300], values=[100.0, 50.0], span=2)
END
    for file in a.bedGraph a.wig mixed.wig a.bw; do
        same "$(binned --sizes sizes "$file")" '0 3 0.5 0 0 0.5 1'
    done
}

@test "a fixed-step bigWig of many sections, whose index overstates their ends" {
    rows 'chr1 30000' 'chr2 10000' >sizes
    to_bigwig a.bw <<END
track.addEntries('chr1', 0, values=[4.0, 8.0, 2.0], span=50, step=100)
track.addEntries('chr1', 500, values=[4.0] * 20000, span=1, step=1)
track.addEntries('chr2', [0], values=[100.0], span=100)
END
    same "$(binned --width 10000 a.bw)" '3.87 4 0.2 1'
    rows '1 30000' >sizes
    same "$(binned --width 10000 --sizes sizes a.bw)" '3.87 4 0.2'
    said '1 chromosomes of a track kept, 1 not among the sizes'
}

@test "bad lines of a track are named" {
    rows 'chr1 0 100 4' 'chr1 100 200 12,5x' >a.txt
    fails 1 "a.txt, line 2: column 4: expected a number, not '12,5x'" chromdom bin a.txt
    rows 'chr1 0 100 4,5' >a.txt
    fails 1 "line 1: column 4: expected a number, not '4,5'" chromdom bin a.txt
    rows 'chr1 0 100 4' 'chr1 100 200' >a.txt
    fails 1 'line 2: expected 4 columns' chromdom bin a.txt
    rows 'chr1 0 100 four' 'chr1 100 200 4' >a.txt
    fails 1 'line 2: this line has a value in column 4, but the first has none' chromdom bin a.txt
    rows 'chr1 50 200 1' 'chr1 0 100 4' >a.txt
    fails 1 'overlap at chr1:50, but a track has one value' chromdom bin a.txt
    for case in 'fixedStep chrom=c|expected start=' 'variableStep span=5|expected chrom=' \
        "fixedStep chrom=c start=0|in 'start=0'" "fixedStep colour=red|not 'colour=red'" \
        'variableStep chrom=c\n0 5|positions in wig run from 1'; do
        printf '%b\n' "${case%|*}" >a.wig
        fails 1 "${case#*|}" chromdom bin a.wig
    done
}

@test "a bigWig that is cut short, damaged or in a pipe is an error" {
    random_track 3 >a.bedGraph
    bedgraph_to_bigwig a.bedGraph a.bw
    size=$(wc -c <a.bw)
    for kept in 10 100 $((size / 2)) $((size - 1)); do
        head -c "$kept" a.bw >part.bw
        fails 1 'cut short or damaged' chromdom bin part.bw -o out.crs
    done
    for offset in 9 25 5000; do
        cp a.bw flipped.bw
        flip_byte flipped.bw "$offset"
        fails 1 'cut short or damaged' chromdom bin flipped.bw -o out.crs
    done
    fails 1 'cannot come through a pipe' chromdom bin < <(cat a.bw)
    [ ! -e out.crs ]
}

@test "peaks give the share that they cover, overlaps once" {
    rows 'chr1 350 500 b 9 . 5 5 5 10' 'chr1 100 400 a 9 . 5 5 5 10' 'chr1 100 400 a 9 . 5 5 5 90' >a.narrowPeak
    same "$(binned a.narrowPeak)" '0.5 1 0.5'
    said '3 peaks kept'
    same "$(cut -f1-9 a.narrowPeak | binned)" '0.5 1 0.5'
    cut -f1-3 a.narrowPeak >a_peaks.bed
    same "$(binned --uncovered missing a_peaks.bed)" '0.5 1 0.5'
}

@test "three columns are peaks, unless they overlap as fragments do" {
    rows 'chr1 100 400' 'chr1 400 450' >a.bed
    same "$(binned a.bed)" '0.5 1 0.25'
    rows 'chr1 300 460' >>a.bed
    fails 1 'say what they are with --format fragments or --format peaks' chromdom bin a.bed
    same "$(binned --format peaks a.bed)" '0.5 1 0.3'
    same "$(binned --format fragments a.bed)" '0 2 1'
    fails 1 'a read needs a strand' chromdom bin --format reads a.bed
}

@test "long intervals that are all on the plus strand are not taken for reads" {
    awk -v OFS='\t' 'BEGIN { for (i = 0; i < 60; i++) print "chr1", 1000 * i, 1000 * i + 500, "p", 1, "+" }' >a.bed
    fails 1 'long and all on +' chromdom bin a.bed
    same "$(binned --format peaks --width 30000 a.bed)" '0.5 0.5'
    same "$(binned --format reads --width 30000 a.bed)" '30 30'
    rows 'chr1 0 900000 gene 0 -' >>a.bed
    fails 1 'its intervals are long;' chromdom bin a.bed
}

@test "replicate tracks are averaged, and kinds do not mix" {
    rows 'chr1 0 400 4' >a.bg
    rows 'chr1 0 200 2' 'chr1 600 800 1' >b.bg
    same "$(binned x=a.bg x=b.bg y=b.bg)" '3,2 2,0 0,0 0.5,1'
    same "$(binned --uncovered missing x=a.bg x=b.bg)" '3 4 NA 1'
    rows 'chr1 0 36 r 0 +' >c.bed
    fails 1 'x would mix a track (a.bg) with reads (c.bed)' chromdom bin x=a.bg x=c.bed
}

@test "real peaks in three columns cover the bases that awk adds up" {
    need_data
    peaks=$DATA/mesc_npc_peaks/mESC_H3K27me3.mm10.bed.gz
    covered=$(chromdom bin -q --width 10000 --sizes "$DATA/mouse_annotation/mm10.chrom.sizes" "$peaks" |
        chromdom view | awk '{ n += $4 * ($3 - $2) } END { printf "%.0f", n }')
    same "$covered" "$(gzip -dc "$peaks" | awk '{ n += $3 - $2 } END { print n }')"
}

@test "a table of bins is not taken for peaks" {
    awk -v OFS='\t' 'BEGIN { for (i = 0; i < 20; i++) print "chr1", 200 * i, 200 * i + 200, i, 7 }' >a.txt
    fails 1 'no gaps between them' chromdom bin a.txt
    same "$(binned --format peaks --width 2000 a.txt)" '1 1'
}

@test "R's row numbers are not taken for chromosomes" {
    rows '"V1" "V2" "V3"' '"1" "1" 100 300' '"2" "1" 900 1000' >a.bed
    fails 1 'row.names = FALSE' chromdom bin a.bed
    rows 'chrom start end' '1 100 300' >b.bed
    same "$(binned b.bed)" '0.5 0.5'
    fails 1 'row.names = FALSE' chromdom bin --regions a.bed b.bed
}
