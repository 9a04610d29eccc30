#!/usr/bin/env bats
# How `chromdom bin` puts files together: names, sheets, controls and chromosomes.
load helpers
load bin_helpers

# reads BIN...: a read in each of these bins of chr1.
reads() {
    for bin in "$@"; do rows "chr1 $((bin * 200)) $((bin * 200 + 36)) r 0 +"; done
}

titles() {
    chromdom bin -q "$@" | chromdom view | sed -n 1p | tr '\t' ' '
}

@test "columns are named after files, and replicates are added up" {
    mkdir one two
    reads 0 1 | gzip >one/k4.rep1.bed.gz
    reads 1 >one/k4.bed
    reads 2 >two/k4.bed
    reads 0 >'w=5.bed'
    same "$(titles one/k4.rep1.bed.gz one/k4.bed w=5.bed)" 'chrom start end k4.rep1 k4 w=5'
    same "$(binned a=one/k4.rep1.bed.gz b=two/k4.bed a=one/k4.bed)" '1,0 2,0 0,1'
    same "$(titles --sample ES <two/k4.bed)" 'sample chrom start end signal'
    fails 2 "two files would be called 'k4'" chromdom bin one/k4.bed two/k4.bed
    fails 2 "a mark cannot be called 'start'" chromdom bin start=one/k4.bed
    fails 2 'cannot be read for two columns' chromdom bin a=- a=- <two/k4.bed
}

@test "an input is never replaced by the output" {
    reads 0 >a.bed
    fails 2 'a.bed is an input' chromdom bin x=./a.bed -o a.bed
    same "$(cat a.bed)" "$(reads 0)"
}

@test "controls get columns that their marks name" {
    reads 0 >a.bed
    reads 1 >c.bed
    reads 2 2 >d.bed
    same "$(titles a=a.bed b=a.bed --control c.bed --control d.bed)" 'chrom start end a b control'
    same "$(binned a=a.bed b=a.bed --control c.bed --control d.bed)" '1,1,0 0,0,1 0,0,2'
    chromdom bin -q a=a.bed b=a.bed e=a.bed --control c.bed --control b=d.bed -o a.crs
    same "$(chromdom view --format header a.crs | jq -r '.columns[2:][] | .role + ":" + .attributes.control' | xargs)" \
        'signal:control_a signal:control_b signal:control_a control: control:'
    same "$(library_sizes control_b <a.crs)" '[2]'
    fails 2 "--control names the mark 'z'" chromdom bin a.bed --control z=c.bed
    fails 2 'would go unused' chromdom bin a.bed --control a=c.bed --control d.bed
}

@test "ChromHMM's table: rows are summed, marks sorted, cells trimmed and paths relative" {
    mkdir data
    reads 0 >data/a.bed
    reads 0 1 >data/b.bed
    reads 1 1 1 >data/c.bed
    printf 'x\tK9\ta.bed\tc.bed\nx \tK9\tb.bed\tc.bed\nx\t K27\tb.bed\tc.bed\n\ny\tK9\ta.bed\tc.bed\n' >data/table
    same "$(chromdom bin --sheet data/table 2>said | chromdom view)" "$(rows \
        'sample chrom start end K27 K9 control' 'x chr1 0 200 1 2 0' \
        'x chr1 200 400 1 1 3' 'y chr1 0 200 NA 1 0' 'y chr1 200 400 NA 0 3')"
    said 'y has no file for K27'
    same "$(chromdom bin -q --sheet data/table | library_sizes K9)" '[3,1]'
}

@test "a sheet with a header, as a spreadsheet saves it" {
    reads 0 1 >a.bed
    rows 'chr1 0 100' 'chr1 50 300' >'my calls.bed'
    printf '\xef\xbb\xbfExperiment 1;;;;\r\nFile;Notes;MARK;Control;Format\r\n"a.bed";"x;y";K9;NA;bed\r\n;;;;\r\nmy calls.bed;;K27;;Peaks\r\n' >sheet.csv
    same "$(titles --sheet sheet.csv)" 'chrom start end K9 K27'
    same "$(binned --sheet sheet.csv)" '1,1 1,0.5'
}

@test "faults in a sheet are named" {
    reads 0 >a.bed
    rows 'x K9 a.bed' 'x K4 gone.bed' >sheet
    fails 1 "sheet, line 2: there is no file 'gone.bed'" chromdom bin --sheet sheet
    rows 'who what where' 'x K9 a.bed' >sheet
    fails 1 'if this line is a header' chromdom bin --sheet sheet
    rows 'x K9 a.bed' 'x K4' >sheet
    fails 1 'line 2: expected a sample, a mark and a file' chromdom bin --sheet sheet
    rows 'x K9 a.bed a.bed a.bed' >sheet
    fails 1 'but found 5 columns' chromdom bin --sheet sheet
    rows 'time mark file' 'early K9 a.bed' 'late K9 a.bed' >sheet
    fails 1 'line 3: K9 comes again' chromdom bin --sheet sheet
    rows 'sample mark file' >sheet
    fails 1 'lists no files' chromdom bin --sheet sheet
    fails 2 'give no others beside it' chromdom bin --sheet sheet a.bed
}

@test "more files than descriptors" {
    for i in $(seq 100); do
        reads $((i % 3)) >"$i.bed"
        rows "s$i K4 $i.bed"
    done >sheet
    same "$(ulimit -n 30 && binned --sheet sheet | cut -d' ' -f1-6,298-)" '0 1 0 0 0 1 0 1 0'
}

@test "chromosome names are matched across spellings, and losses counted" {
    rows '1 400' 'MT 200' >sizes
    rows 'chr1 200 236 r 0 +' 'chrM 0 36 r 0 +' 'chrUn 0 36 r 0 +' >a.bed
    same "$(binned --sizes sizes a.bed)" '0 1 1'
    said "such as 'chr1' with '1'"
    said '2 kept, 1 on other chromosomes'
    rows 'NC_000001.11 400' >sizes
    fails 1 "a.bed has names like 'chr1', and sizes like 'NC_000001.11'" chromdom bin --sizes sizes a.bed
    rows 'scaffold_1 0 36 r 0 +' >b.bed
    fails 1 "b.bed has names like 'scaffold_1', and a.bed like 'chr1'" chromdom bin a.bed b.bed
}

@test "a spike-in genome's 1 is not taken for chr1" {
    rows 'chr1 200' >sizes
    rows '@SQ SN:1 LN:999' '@SQ SN:chr1 LN:200' 'r 0 1 1 0 9M * 0 0 * *' 'r 0 chr1 1 0 9M * 0 0 * *' >a.sam
    same "$(binned --sizes sizes a.sam)" 1
    rows '1 0 36 r 0 +' 'chr1 0 36 r 0 +' >a.bed
    fails 1 "has both '1' and 'chr1'" chromdom bin --sizes sizes a.bed
}

@test "another assembly is an error" {
    sam '0 chr1 1 36M' >a.sam
    rows '@SQ SN:1 LN:1051' >b.sam
    fails 1 '1 has 1051 bases in b.sam but 1050 in a.sam' chromdom bin a.sam b.sam
    rows 'chr1 1000' >sizes
    fails 1 'different assemblies' chromdom bin --sizes sizes a.sam
    reads 0 1 2 5 >a.bed
    same "$(binned --sizes sizes a.bed)" '1 1 1 0 0'
    said "1 past a chromosome's end"
    reads 6 7 8 9 10 11 >>a.bed
    fails 1 'another assembly' chromdom bin --sizes sizes a.bed
    fails 1 'another assembly' chromdom bin --sizes sizes --format peaks a.bed
}

@test "hg19's chrM and GRCh37's MT stay apart" {
    rows '@SQ SN:chr1 LN:9' '@SQ SN:chrM LN:16571' >a.sam
    rows '@SQ SN:1 LN:9' '@SQ SN:MT LN:16569' >b.sam
    same "$(chromdom bin --width 20000 a.sam b.sam | chromdom view | column_of chrom | xargs)" 'chr1 chrM MT'
}

@test "with no lengths, the order of lines does not show, and browser lines are skipped" {
    { printf 'browser position chr1\ntrack name="a b"\n# note\n\n'
      rows 'chr10 0 36 r 0 +' 'chr2 2e+02 236 r 0 +' 'chrX 0 36 r 0 +' 'chr10 5 41 r 0 +'; } >a.bed
    expected=$(rows 'chrom start end a' 'chr2 0 200 0' 'chr2 200 400 1' 'chr10 0 200 2' 'chrX 0 200 1')
    same "$(chromdom bin a.bed 2>said | chromdom view)" "$expected"
    said '--sizes gives whole chromosomes'
    same "$(tac a.bed | chromdom bin -q a=- | chromdom view)" "$expected"
}

@test "with no lengths, regions and a blacklist still apply" {
    reads 0 1 2 >a.bed
    rows '1 200 1000' '2 0 10' >regions.bed
    rows 'chr1 400 401' 'chr9 0 10' >black.bed
    same "$(chromdom bin -q --regions regions.bed --blacklist black.bed a.bed | chromdom view | cut -f1,4 | xargs)" \
        'chrom a chr1 1 chr1 NA chr1 0 chr1 0 2 0'
}

@test "tiny contigs, and coordinates past 2^32" {
    rows 'name length' 'a 100' 'b 250' >sizes
    rows 'a 50 86 r 0 +' 'b 200 236 r 0 +' >a.bed
    same "$(chromdom bin -q --sizes sizes a.bed | chromdom view | tail -n +2)" \
        "$(rows 'a 0 100 1' 'b 0 200 0' 'b 200 250 1')"
    fails 1 'no chromosome is as long as --width' chromdom bin --preset chromhmm --width 300 --sizes sizes a.bed
    rows 'a 9000000000 9000000036 r 0 +' >a.bed
    same "$(binned --width 4000000000 a.bed)" '0 0 1'
    fails 1 'more than 2^32 bins' chromdom bin --width 1 a.bed
    rows 'a 1099511627776' >sizes
    fails 1 'more than 2^32 bins' chromdom bin --sizes sizes a.bed
}

@test "faults in a sizes file are named" {
    reads 0 >a.bed
    for case in 'chr1|line 1: expected a chromosome' 'chr1\t1,050|expected a length from 1' \
        'chr1 5\nchr1 6|line 2: chr1 is listed again' '# none|lists no chromosomes'; do
        printf '%b\n' "${case%|*}" >sizes
        fails 1 "${case#*|}" chromdom bin --sizes sizes a.bed
    done
}

@test "an empty file is zeros with a warning, and an empty pipe an error" {
    rows 'chr1 400' >sizes
    : >none.bed
    rows 'chr1 0 100' >some.bed
    same "$(binned -q --sizes sizes none.bed)" '0 0'
    said 'none.bed has no reads'
    same "$(binned --sizes sizes x=none.bed x=some.bed)" '0.25 0'
    fails 1 'the files name no chromosomes' chromdom bin none.bed
    fails 1 'standard input is empty' chromdom bin --sizes sizes < <(:)
}

@test "files of other kinds are named for what they are" {
    printf '@r1\nACGT\n+\nIIII\n' >a.fastq
    fails 1 'align them to a genome first' chromdom bin a.fastq
    printf 'BAI\1\0\0\0\0' >a.bam.bai
    fails 1 'is an index' chromdom bin a.bam.bai
    same "$(rows '1 0 100 7 50' | binned)" 0.5
    printf '\xeb\xf2\x89\x87' >a.bb
    fails 1 'is a bigBed' chromdom bin a.bb
    fails 1 'cannot open gone.bam' chromdom bin gone.bam
    fails 1 'cannot read .' chromdom bin .
    fails 1 'only local files are read' chromdom bin file:///gone.bam
}
