load helpers
load helpers_domains

# The expected values are those of ChromHMM 1.24 on the same files.
states() {
    printf '%s\t%s\t%s\t%s\n' chrom start end state chr1 0 400 1 chr1 400 1000 2 chr1 1000 1200 3 \
        chr1 1200 2000 1 chr2 0 600 3 chr2 600 1000 2 >segments.tsv
    chromdom import -q segments.tsv >segments.crs
    awk -v OFS='\t' 'NR == 1 { print; next } { for (at = $2; at < $3; at += 200) print $1, at, at + 200, $4 }' \
        segments.tsv | chromdom import -q >bins.crs
    mkdir sets
    printf '%s\t%s\t%s\n' chr1 350 450 chr1 420 500 chr1 1100 1200 chr2 900 1500 chr3 0 1000 >sets/a.bed
    printf 'chr1\t399\t400\n' >sets/b.bed
    printf '%s\t%s\t%s\n' chr1 400 + chr1 1199 - chr2 0 + chr2 1100 + chr3 500 + >anchors.txt
}

folds() {
    column_of fold | awk '{ printf "%.5f\n", $1 }' | xargs
}

@test "overlap counts each covered base once, in bins as in segments" {
    states
    for stream in bins.crs segments.crs; do
        same "$(chromdom enrich --bed sets $stream | folds)" "0.35714 2.50000 1.71429 0.00000 1.07143 0.00000"
    done
    same "$(chromdom enrich --bed mine=sets/a.bed bins.crs | head -2 | cut -f 1-8 | xargs)" \
        "group label annotation overlap annotation_bases group_bases all_bases fold 1 NA mine 50 350 1200 3000 0.3571428571"
}

# Each circle has two bins, with the annotation in that of state 1 in five circles of six. Under
# rotation that number is binomial, and P(5 or more) is 7 / 64.
@test "p is the chance of such an overlap when each chromosome is rotated" {
    awk -v OFS='\t' 'BEGIN { print "chrom", "start", "end", "state"
        for (c = 1; c <= 6; c++) for (i = 0; i < 100; i++) {
            print "chr" c, 100 * i, 100 * i + 100, 1 + i % 2
            if (i % 2 == (c == 6)) { print "chr" c, 100 * i, 100 * i + 100 >"a.bed"; print "chr" c, 100 * i >"anchors.txt" }
        } }' | chromdom import -q -o in.crs
    chromdom enrich --bed a.bed in.crs >out.tsv
    same "$(head -1 out.tsv | cut -f 8- | xargs)" "fold p q low high"
    near "$(column_of p <out.tsv | head -1)" 0.219 0.04
    near "$(chromdom enrich --bed a.bed --alternative greater in.crs | column_of p | head -1)" 0.109 0.02
    near "$(chromdom enrich --bed a.bed --alternative less in.crs | column_of p | head -1)" 0.984 0.01
    same "$(chromdom enrich --anchors anchors.txt --flank 0 in.crs | column_of p)" "$(column_of p <out.tsv)"
}

@test "a real enrichment is significant at any thread count, and the report colours only that" {
    awk -v OFS='\t' 'BEGIN { srand(1); print "chrom", "start", "end", "state"
        for (i = 0; i < 20000; i++) {
            if (rand() < 0.3) state = rand() < 0.1
            print "chr1", 200 * i, 200 * i + 200, 1 + state
            if (rand() < (state ? 0.2 : 0.04)) print "chr1", 200 * i, 200 * i + 50 >"real.bed"
            if (rand() < 0.001) print "chr1", 200 * i, 200 * i + 50 >"null.bed"
        } }' | chromdom import -q -o in.crs
    chromdom enrich --bed real.bed --bed null.bed -t 1 in.crs >out.tsv
    chromdom enrich --bed real.bed --bed null.bed -t 3 in.crs | cmp - out.tsv
    read -r q low high < <(awk '$1 == 2 && $3 == "real" { print $10, $11, $12 }' out.tsv)
    between "$q" 0 1e-12
    between "$low" 2.8 3.57 # 0.2 / (0.1 * 0.2 + 0.9 * 0.04)
    between "$high" 3.57 4.4
    same "$(awk '$3 == "null" && $10 > 0.05 && $11 < 1 && $12 > 1' out.tsv | wc -l)" 2
    chromdom report -q in.crs out.tsv -o page.html
    shades() { grep -o "fill='[^']*'><title>[^<]*, $1: " page.html | cut -d"'" -f 2 | sort -u | wc -l; }
    same "$(shades null) $(shades real)" "1 2"
}

@test "offsets from anchors run 5' to 3'" {
    states
    expected="1.25000 1.66667 1.66667 0.00000 0.00000 0.00000 0.00000"
    expected+=" 0.00000 1.00000 1.00000 1.00000 2.00000 2.00000 2.00000"
    expected+=" 1.87500 0.00000 0.00000 2.50000 1.25000 1.25000 1.25000"
    same "$(chromdom enrich --anchors anchors.txt --flank 600 bins.crs | folds)" "$expected"
    printf '%s\t%s\t%s\tx\t0\t%s\n' 1 400 900 + 1 700 1200 - 2 0 10 + 2 1000 1200 . >genes.bed
    same "$(chromdom enrich --anchors genes.bed --flank 600 segments.crs | folds)" "$expected"
    printf '%s\tx\tgene\t%s\t%s\t.\t%s\t.\tgene_id "%s";\n' chr1 401 900 + a chr1 701 1200 - b \
        chr2 1 10 + c chr2 1101 1200 + d >genes.gtf
    same "$(chromdom enrich --anchors genes.gtf --flank 600 bins.crs | folds)" "$expected"
    same "$(chromdom enrich --anchors genes.bed --flank 600 --step 500 bins.crs | column_of offset | head -3 | xargs)" \
        "-500 0 500"
}

@test "samples are counted apart, and records outside significant domains stay in the background" {
    states
    awk 'NR == 1 { print "sample\t" $0 "\tsignificant"; next } { print "A\t" $0 "\t1\nB\t" $0 "\t" (NR == 2) }' \
        segments.tsv | import_tested | chromdom enrich --bed sets/a.bed --significant >out.tsv
    same "$(column_of group <out.tsv | xargs)" "A:1 A:2 A:3 B:1"
    same "$(folds <out.tsv)" "0.35714 1.71429 1.07143 1.07143"
}

@test "enrich refuses what is no segmentation or no annotation" {
    states
    printf 'chr2\t900\t1100\t1\n' | cat segments.tsv - | chromdom import -q >overlapping.crs
    fails 1 "records overlap at chr2:900" chromdom enrich --bed sets overlapping.crs
    fails 2 "two files would be called 'a'" chromdom enrich --bed sets --bed sets/a.bed bins.crs
    mkdir empty
    fails 1 "holds no files" chromdom enrich --bed empty bins.crs
    fails 1 "holds no anchors" chromdom enrich --anchors /dev/null bins.crs
    fails 1 "line 1" chromdom enrich --anchors <(printf 'chr1\t5\tup\n') bins.crs
    fails 2 "larger --step" chromdom enrich --anchors anchors.txt --flank 100000 --step 1 bins.crs
}

@test "fold enrichments equal ChromHMM's on its sample data" {
    slow_test
    need_program ChromHMM
    examples=/usr/share/doc/chromhmm/examples
    [ -d $examples/COORDS ] || skip "chromhmm-example is not installed"
    zcat $examples/SAMPLEDATA_HG18/K562_chr11_binary.txt.gz | awk -v OFS='\t' '
        NR == 1 { print "chrom", "start", "end", "state" }
        NR > 2 { print "chr11", (NR - 3) * 200, (NR - 2) * 200, 1 + $3 + 2 * $7 }' | chromdom import -q >bins.crs
    chromdom segment bins.crs | chromdom view >segments.tsv
    paste <(cut -f 1-3 segments.tsv | tail -n +2) <(column_of state <segments.tsv | sed 's/^/E/') >segments.bed
    mkdir sets
    cp $examples/COORDS/hg18/{CpGIsland,RefSeqExon,RefSeqTSS,laminB1lads}.hg18.bed.gz sets
    tss=$examples/ANCHORFILES/hg18/RefSeqTSS.hg18.txt.gz

    ChromHMM OverlapEnrichment -noimage segments.bed sets overlap
    same "$(chromdom enrich --bed sets bins.crs | folds)" "$(sed -n 2,5p overlap.txt | cut -f 3- | xargs)"
    ChromHMM NeighborhoodEnrichment -noimage segments.bed $tss around
    same "$(chromdom enrich --anchors $tss bins.crs | folds)" "$(sed -n 2,5p around.txt | cut -f 2- | xargs)"
}
