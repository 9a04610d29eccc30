#!/usr/bin/env bats
# `chromdom bin` on reads. Expected counts are worked out by hand, by awk or by another tool.
load helpers
load bin_helpers

@test "a single read counts at its shifted 5' end" {
    sam '0 chr1 100 36M' '0 chr1 101 36M' '16 chr1 665 36M' '16 chr1 666 36M' >a.sam
    same "$(binned a.sam)" '1 1 1 1 0 0 0 0'
    same "$(binned --shift 0 a.sam)" '2 0 0 2 0 0 0 0'
    same "$(binned --width 500 a.sam)" '2 2 0 0'
}

@test "a reverse read's end follows its CIGAR" {
    sam '16 chr1 1 5S10M300N10M2I5D10M7H' >a.sam
    same "$(binned --shift 0 --width 1 a.sam | tr ' ' '\n' | grep -n 1)" '335:1'
}

@test "a read shifted past an end is clipped, and no bin passes the end" {
    sam '0 chr1 991 36M' '16 chr1 1 36M' '0 chr2 390 10M' >a.sam
    same "$(binned a.sam)" '1 0 0 0 0 1 0 1'
    same "$(chromdom bin -q a.sam | chromdom view | sed -n 7p)" "$(rows 'chr1 1000 1050 1')"
    same "$(binned --shift 5000 a.sam)" '1 0 0 0 0 1 0 1'
}

@test "a pair counts once at its middle, with every read named alike and among single reads" {
    sam '99 chr1 101 50M = 651 600' '147 chr1 651 50M = 101 -600' '0 chr1 1 36M' \
        '163 chr1 601 50M = 951 400' '83 chr1 951 50M = 601 -400' >a.sam
    same "$(binned a.sam)" '1 0 1 0 1 0 0 0'
    said 'a.sam: 3 kept, 2 second mates'
}

@test "a broken pair counts once, as a single read" {
    sam '65 chr1 1 36M chr2 1 0' '129 chr2 1 36M chr1 1 0' '137 chr1 301 36M = 301 0' \
        '69 chr1 301 * = 301 0' '99 chr1 501 36M = 900 20000' >a.sam
    same "$(binned a.sam)" '1 0 1 1 0 0 0 0'
    said '3 kept, 1 second mates, 1 unmapped'
}

@test "one filter serves the counts and the library size, and reports by reason" {
    sam '0 chr1 1 36M' '1024 chr1 1 36M' '1024 chr1 1 36M' '1024 chr1 1 36M' '1024 chr1 1 36M' \
        '4 * 0 *' '256 chr1 1 36M' '2048 chr1 1 36M' '512 chr1 1 36M' '0 chr1 1 36M * 0 0 9' >a.sam
    same "$(binned --min-mapq 10 a.sam)" '1 0 0 0 0 0 0 0'
    said '1 kept, 1 unmapped, 1 secondary, 1 supplementary, 1 failed quality checks, 4 duplicates, 1 below'
    chromdom bin -q --min-mapq 10 a.sam -o a.crs
    same "$(library_sizes a <a.crs)" '[1]'
    same "$(chromdom view --format header a.crs | jq '.history[0].counts["a.sam"].duplicates')" 4
    same "$(binned --min-mapq 9 --keep-duplicates a.sam)" '6 0 0 0 0 0 0 0'
}

@test "counts do not wrap or saturate" {
    rows 'chr1 5000' >sizes
    awk -v OFS='\t' 'BEGIN { split("254 255 256 70000", n, " ")
        for (b = 1; b <= 4; b++) for (i = 0; i < n[b]; i++) print "chr1", 200 * b - 200, 200 * b, "+"
        print "chr1", 4800, 4836, "+"; print "chr1", 4900, 5000, "-" }' >a.bed
    same "$(binned --sizes sizes a.bed | cut -d' ' -f1-5,25)" '254 255 256 70000 0 2'
}

@test "the same reads as BAM, CRAM, SAM, name-sorted BAM, BED and tagAlign give identical bins" {
    need_program samtools
    need_program bedtools
    random_sam 20000 1 >a.sam
    awk '/^@SQ/ { print substr($2, 4) "\t5030" }' a.sam >sizes
    samtools sort -o sorted.bam a.sam
    samtools sort -n -o named.bam a.sam
    samtools view -u -o plain.bam a.sam
    gzip -dc sorted.bam >raw.bam
    gzip -dc sorted.bam | bgzip >reblocked.bam
    samtools view -C --output-fmt-option no_ref=1 -o a.cram sorted.bam
    grep -v '^@' a.sam | gzip >headless.sam.gz
    bedtools bamtobed -i named.bam >a.bed
    awk -v OFS='\t' '{ $4 = "N"; print }' a.bed | sort -k2,2nr | gzip >a.tagAlign.gz
    expected=$(awk '$5 >= 20 { n[$1, int((($6 == "+" ? $2 + 100 : $3 - 101)) / 200)]++ }
        END { for (c = 1; c <= 40; c++) for (b = 0; b < 26; b++) print n["chr" c, b] + 0 }' a.bed | xargs)
    for file in *.bam a.cram a.sam headless.sam.gz a.bed a.tagAlign.gz; do
        same "$(binned --min-mapq 20 --sizes sizes "x=$file")" "$expected"
        same "$(binned --min-mapq 20 --sizes sizes < <(cat "$file"))" "$expected"
    done
}

@test "pairs as BAM, BEDPE and fragments give identical bins" {
    need_program samtools
    need_program bedtools
    random_sam 3000 2 paired | samtools view -b -o a.bam
    samtools view -H a.bam | awk '/^@SQ/ { print substr($2, 4) "\t5030" }' >sizes
    bedtools bamtobed -bedpe -i a.bam >pairs.txt
    awk -v OFS='\t' '{ print $1, ($2 < $5 ? $2 : $5), ($3 > $6 ? $3 : $6) }' pairs.txt >three.txt
    cp three.txt macs.bedpe
    cp three.txt a.fragments.tsv
    sed 's/$/\tAAACGAAAGACTCGGA-1\t3/' three.txt >cells.tsv
    expected=$(awk '{ n[$1, int(($2 + $3) / 400)]++ }
        END { for (c = 1; c <= 40; c++) for (b = 0; b < 26; b++) print n["chr" c, b] + 0 }' three.txt | xargs)
    for file in a.bam pairs.txt macs.bedpe a.fragments.tsv cells.tsv; do
        same "$(binned --sizes sizes "$file")" "$expected"
    done
    same "$(binned --sizes sizes --format fragments three.txt)" "$expected"
    same "$(binned --sizes sizes --preset chromhmm pairs.txt)" "$(binned --preset chromhmm a.bam)"
    bedtools bamtobed -i a.bam | chromdom bin 2>said >/dev/null
    said '3000 kept, 3000 second mates'
}

@test "BEDPE with an unmapped mate or on two chromosomes counts one read" {
    rows '. -1 -1 chr1 200 236 a 0 . +' 'chr1 400 436 chr2 0 36 b 0 + -' '. -1 -1 . -1 -1 c 0 . .' >a.bedpe
    same "$(binned a.bedpe)" '0 1 1'
    said '2 kept, 1 second mates, 3 unmapped'
}

@test "a CRAM needs no reference, also in slices that span chromosomes" {
    need_program samtools
    random_sam 2000 3 paired >a.sam
    awk 'BEGIN { for (c = 1; c <= 40; c++) { print ">chr" c; for (i = 0; i < 503; i++) print "ACGTTGCAAG" } }' >g.fa
    samtools sort a.sam | samtools view -C -T g.fa --output-fmt-option multi_seq_per_slice=0 -o a.cram
    # In slices that span chromosomes, htslib may make a template one base short. That cannot move
    # the middle of one whose length is odd.
    awk '/^@/ || $9 % 2' a.sam >odd.sam
    samtools sort odd.sam | samtools view -C -T g.fa --output-fmt-option multi_seq_per_slice=1 \
        --output-fmt-option seqs_per_slice=70 -o odd.cram
    rm g.fa g.fa.fai
    mkdir temporary
    for name in odd a; do
        REF_PATH=$PWD/none TMPDIR=$PWD/temporary chromdom bin --width 1 $name.cram -o cram.crs 2>said
        cmp <(chromdom view cram.crs) <(chromdom bin -q --width 1 $name.sam | chromdom view)
    done
    said '2000 kept'
    same "$(ls temporary)" ''
}

@test "output is identical at any thread count" {
    need_program samtools
    random_sam 30000 4 | samtools view -b -o a.bam
    chromdom bin -q -t 1 --width 3 a.bam -o one.crs
    for threads in 2 7; do
        chromdom bin -q -t "$threads" --width 3 a.bam -o other.crs
        cmp one.crs other.crs
    done
    same "$(library_sizes a <one.crs)" '[30000]'
}

@test "a file cut short or damaged is an error, never a partial result" {
    need_program samtools
    random_sam 20000 5 >a.sam
    samtools sort -o a.bam a.sam
    samtools view -C --output-fmt-option no_ref=1 -o a.cram a.bam
    gzip -k a.sam
    for file in a.bam a.cram a.sam.gz; do
        size=$(wc -c <"$file")
        for kept in 40 $((size / 2)) $((size - 38)) $((size - 28)) $((size - 1)); do
            head -c "$kept" "$file" >part
            fails 1 'cut short' chromdom bin part -o out.crs
            fails 1 'cut short' chromdom bin -o out.crs < <(cat part)
        done
        cp "$file" flipped
        flip_byte flipped $((size / 2))
        # htslib's threads leak the CRAM container that they fail on.
        LSAN_OPTIONS=detect_leaks=0 fails 1 'flipped' chromdom bin flipped -o out.crs
    done
    gzip -dc a.bam | head -c -9 | bgzip >inside.bam
    fails 1 'cut short, inside a record' chromdom bin inside.bam -o out.crs
    head -c -12 a.sam >part.sam
    fails 1 'line 20040: expected the 11 columns' chromdom bin part.sam -o out.crs
    [ ! -e out.crs ]
}

@test "of two faults in a BAM, the earlier is named at any thread count" {
    need_program samtools
    random_sam 20000 5 | samtools view -b -o a.bam
    flip_byte a.bam 60000
    head -c 150000 a.bam >part.bam
    for threads in 1 2 7; do
        fails 1 'a block does not decompress' chromdom bin -t "$threads" < <(cat part.bam)
    done
}

@test "sound blocks with unsound records are refused" {
    need_program samtools
    sam '' | samtools view --no-PG -b | gzip -dc >header
    for record in '\x04\0\0\0abcd' '\xff\xff\xff\x7fabcd' "\\x20\\0\\0\\0$(printf '%032d' 0)"; do
        { cat header; printf '%b' "$record"; } | bgzip >a.bam
        fails 1 'a.bam is' chromdom bin a.bam
    done
}

@test "bad SAM and BED lines are named" {
    sam '0 chr1 x 36M' >a.sam
    fails 1 'a.sam, line 3: column 4: expected a whole number' chromdom bin a.sam
    sam '0 chr1 1 36Q' >a.sam
    fails 1 'line 3: column 6: expected a CIGAR' chromdom bin a.sam
    sam '0 chr9 1 36M' >a.sam
    fails 1 "the header has no chromosome 'chr9'" chromdom bin a.sam
    rows '@SQ SN:chr1' >a.sam
    fails 1 'expected a name (SN) and a length (LN)' chromdom bin a.sam
    rows '@SQ SN:chr1 LN:5' '@SQ SN:chr1 LN:5' >a.sam
    fails 1 'lists the chromosome chr1 twice' chromdom bin a.sam
    rows 'r 0 chr1 1 0 4M * 0 0 ACGT II' >a.sam
    fails 1 'expected a quality for each base' chromdom bin a.sam
    rows 'chr1 0 36 r 0 +' 'chr1 12,5x 36 r 0 +' >a.bed
    fails 1 "a.bed, line 2: column 2: expected a whole number from 0 to 2^40, not '12,5x'" chromdom bin a.bed
    rows 'chr1 0 36 r 0 +' 'chr1 0 36 r 0' >a.bed
    fails 1 'line 2: column 6: a read needs a strand' chromdom bin a.bed
}

@test "--regions keeps the overlapping bins and their values, with or without an index" {
    need_program samtools
    random_sam 4000 6 paired | samtools sort -o a.bam
    samtools view -C --output-fmt-option no_ref=1 -o a.cram a.bam
    rows '7 1010 1020' '3 4990 9000' '7 300 700' '7 790 801' >regions.bed
    expected=$(chromdom bin -q x=a.bam | chromdom view |
        awk 'NR == 1 || $1 == "chr3" && $2 >= 4800 || $1 == "chr7" && $2 >= 200 && $2 <= 1000')
    same "$(chromdom bin -q --regions regions.bed x=a.bam | chromdom view)" "$expected"
    for file in a.bam a.cram; do
        samtools index "$file"
        chromdom bin --regions regions.bed "x=$file" 2>said -o a.crs
        said 'with its index'
        same "$(chromdom view a.crs)" "$expected"
        same "$(library_sizes x <a.crs)" "$(awk '{ n += $4 } END { print "[" n "]" }' <<<"$expected")"
    done
    touch -d '1 hour ago' a.bam.bai
    binned --regions regions.bed a.bam
    run ! grep index said
}

@test "with an index, a pair counts in a region that neither mate touches" {
    need_program samtools
    rows '@SQ SN:c LN:90000' 'r 99 c 30001 9 36M = 37965 8000 * *' | samtools view -b -o a.bam
    samtools index a.bam
    rows 'c 34000 34200' >regions.bed
    same "$(binned --regions regions.bed a.bam)" 1
}

@test "blacklisted bins are missing, and their reads leave the library size" {
    sam '0 chr1 1 36M' '0 chr1 201 36M' '0 chr1 401 36M' >a.sam
    rows 'chr1 390 400' 'chr2 199 201' >black.bed
    same "$(binned --blacklist black.bed a.sam)" '1 NA 1 0 0 0 NA NA'
    said '2 kept, 1 blacklisted'
    same "$(chromdom bin -q --blacklist black.bed a.sam | library_sizes a)" '[2]'
}

@test "--preset chromhmm counts all mapped records, in whole bins of chromosomes with reads" {
    sam '99 chr1 101 50M = 651 600' '147 chr1 651 50M = 101 -600' '1024 chr1 1 36M' '4 * 0 *' \
        '16 chr1 1 36M' '0 chr1 991 36M' >a.sam
    same "$(binned --preset chromhmm a.sam)" '2 1 1 0 0'
    said '4 kept, 1 unmapped, 1 beyond the whole bins'
}

@test "--preset deeptools counts a read once in each bin with an aligned base" {
    sam '0 chr1 190 36M' '1024 chr1 1 10M5D10M' '0 chr1 391 10M400N10M' '0 chr2 391 36M' >a.sam
    same "$(binned --preset deeptools a.sam)" '2 2 0 0 1 0 0 1'
    rows 'chr1 199 601 r 0 -' >a.bed
    same "$(binned --preset deeptools a.bed)" '1 1 1 1'
}

@test "--shift 75 gives EpiCSeg's own counts in every bin" {
    need_data
    cd "$DATA/reads_epicseg_chr21"
    chromdom bin -q --shift 75 --regions contigs.bed H3K4me3.bam H3K36me3.bam H3K9me3.bam |
        chromdom view | cut -f4- | cmp - <(gzip -dc counts.txt.gz)
}

# against_chromhmm CHROM LENGTH FILE...: up to LENGTH, to spare ChromHMM the empty bins after it.
against_chromhmm() {
    rows "$1 $2" >sizes
    rows "$1 0 $2" >regions.bed
    for file in "${@:3}"; do printf 'cell\t%s\t%s\n' "$(basename "$file" .bam)" "${file#/}"; done >table
    ChromHMM BinarizeBam -t signal sizes / table binary &>log
    sed 's|\t\([^\t]*\)$|\t/\1|' table >sheet
    chromdom bin -q --preset chromhmm --regions regions.bed --sheet sheet | chromdom view |
        cut -f5- | cmp - <(tail -n +2 "signal/cell_$1_signal.txt")
}

@test "--preset chromhmm equals ChromHMM on real single and paired reads" {
    slow_test
    need_data
    need_program ChromHMM
    against_chromhmm chr21 48129800 "$DATA"/reads_epicseg_chr21/*.bam
    against_chromhmm chr1 25200000 "$DATA"/reads_normr_k562/*.bam
}

@test "--preset chromhmm and binarize equal ChromHMM's calls against a control" {
    need_data
    need_program ChromHMM
    ln -s "$DATA"/reads_normr_k562/*.bam .
    rows 'chr1 25200000' >sizes
    rows 'chr1 0 25200000' >regions.bed
    rows 'K562 K4 K562_H3K4me3.bam K562_Input.bam' 'K562 K36 K562_H3K36me3.bam K562_Input.bam' >table
    ChromHMM BinarizeBam sizes . table binary &>log
    chromdom bin -q --preset chromhmm --regions regions.bed --sheet table | chromdom binarize -q |
        chromdom view | cut -f5,6 | cmp - <(tail -n +2 binary/K562_chr1_binary.txt)
}

# against_deeptools CHROM START END FILE...: where the reads are. Over a whole chromosome,
# multiBamSummary starts its grid anew with each chunk of its work.
against_deeptools() {
    rows "$1 $2 $3" >regions.bed
    multiBamSummary bins -bs 200 -r "$1:$2:$3" -b "${@:4}" -o scores.npz --outRawCounts raw 2>/dev/null
    chromdom bin -q --preset deeptools --regions regions.bed "${@:4}" | chromdom view | tail -n +2 |
        cmp - <(tail -n +2 raw | sed 's/\.0\b//g' | sort -k2,2n)
}

@test "--preset deeptools equals multiBamSummary on real single and paired reads" {
    need_data
    need_program multiBamSummary
    against_deeptools chr21 40000000 48129895 "$DATA"/reads_epicseg_chr21/*.bam
    against_deeptools chr1 22400000 25200000 "$DATA"/reads_normr_k562/*.bam
}
