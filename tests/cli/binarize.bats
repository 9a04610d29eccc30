load helpers
load helpers_rows

# ramp TOTAL: 1,000 bins that begin 0, 1, ... 13 and hold TOTAL reads, the rest all in the last.
ramp() {
    { echo x; seq 0 13; seq 985 | sed 's/.*/0/'; echo $(($1 - 91)); } | chromdom import -q
}

first_call() {
    chromdom binarize -q "$@" | chromdom view --no-header | awk '$1 && !seen++ { print NR - 1 }'
}

@test "the thresholds are ChromHMM's, and one more when strict" {
    for pair in 100:3 500:5 1000:6 2000:9; do
        same "$(ramp "${pair%:*}" | first_call)" "${pair#*:}"
        same "$(ramp "${pair%:*}" | first_call --strict)" $((${pair#*:} + 1))
    done
    same "$(ramp 1000 | first_call --threshold 0.01)" 4 # ppois(3:4, 1, lower = FALSE): 0.019, 0.0037
    same "$(ramp 1000 | first_call --threshold 1)" 1
    same "$(ramp 1000 | first_call --fold 7.5) $(ramp 1000 | first_call --min-count 11)" '8 11'
}

@test "each sample has its own background, without empty chromosomes or missing bins" {
    table in/A_chr1_signal.txt 'A chr1' x 0 0 0 0 0 0 0 0 4 6 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1
    table in/A_chr2_signal.txt 'A chr2' x 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
    table in/B_chr1_signal.txt 'B chr1' x 6 6
    chromdom import in | chromdom binarize -o calls.crs
    same "$(chromdom select --where 'x==1' calls.crs | cells sample,start)" 'A 1800'
    same "$(cells x <calls.crs | grep -o NA | wc -l) $(attribute x library_size <calls.crs)" '10 null'
}

@test "a peak that the control shares is not called" {
    seq 0 199 | awk 'BEGIN { print "x\tinput\tabsent" }
        { print ($1 == 50 || $1 == 150 ? 12 : 1) "\t" ($1 == 50 ? 200 : 1) "\tNA" }' | chromdom import -q -o bins.crs
    called() { chromdom binarize -q "$@" bins.crs | chromdom view --no-header -c x | grep -n 1 | flat; }
    same "$(called --control input)" '151:1'
    same "$(called -c x --no-control)" '51:1|151:1'
    same "$(called -c x --control absent)" '51:1|151:1'
}

@test "what is not counts is refused" {
    stream x.crs 'real negative calls' '0.5 -1 0' '2 3 1'
    fails 1 'real has other values' chromdom binarize -c real x.crs
    fails 1 'negative has other values' chromdom binarize -c negative x.crs
    fails 1 'calls already' chromdom binarize -c calls x.crs
    fails 1 'no column is left' chromdom binarize -c real --control real x.crs
    fails 2 'only one of' chromdom binarize --control real --no-control x.crs
}

# as_binarize_bam FOLDER FILE
as_binarize_bam() {
    need_data
    need_program ChromHMM
    ln -sf "$DATA/$1"/*.bam .
    ChromHMM BinarizeBam sizes . sheet theirs >/dev/null 2>&1
    chromdom bin --preset chromhmm --sheet sheet --sizes sizes | chromdom binarize |
        chromdom view --format chromhmm -o ours
    between "$(tail -n +3 "ours/$2" | grep -c 1)" 2000 30000
    diff -r theirs ours
}

@test "real single reads: every bin equals ChromHMM's BinarizeBam" {
    slow_test
    table sizes 'chr21 48129895'
    table sheet 'c H3K4me3 H3K4me3.bam' 'c H3K36me3 H3K36me3.bam' 'c H3K9me3 H3K9me3.bam'
    as_binarize_bam reads_epicseg_chr21 c_chr21_binary.txt
}

@test "real pairs with a control: every bin equals ChromHMM's BinarizeBam" {
    slow_test
    table sizes 'chr1 249250621' 'chr2 249250621'
    table sheet 'c H3K4me3 K562_H3K4me3.bam K562_Input.bam' 'c H3K36me3 K562_H3K36me3.bam K562_Input.bam'
    as_binarize_bam reads_normr_k562 c_chr1_binary.txt
}

@test "peaks are 1 in every bin that they touch, beside tested reads" {
    table sizes 'chr1 1200'
    table a_peaks.bed 'chr1 199 400' 'chr1 800 801'
    table reads.bed 'chr1 0 36 r 0 +'
    chromdom bin -q --sizes sizes a=a_peaks.bed r=reads.bed -o bins.crs
    same "$(chromdom binarize -q bins.crs | cells a,r)" '1 0|1 0|0 0|0 0|1 0|0 0'
    chromdom scale -q --log1p -c a bins.crs -o logs.crs
    fails 1 'needs counts of reads' chromdom binarize logs.crs
}

@test "peaks give the files of ChromHMM's BinarizeBed -peaks" {
    need_program ChromHMM
    table sizes 'chr1 20150' 'chr2 3000' 'chr3 1000'
    for seed in 1 2 3; do
        awk -v seed=$seed -v OFS='\t' 'BEGIN {
            srand(seed)
            for (at = 0; at < 19000; at += 1000) {
                start = at + 100 * int(rand() * 5) + int(rand() * 3)
                print "chr1", start, start + 100 * int(1 + rand() * 3) - int(rand() * 3)
            }
            print "chr1", 20100, 20150
            if (seed == 1) print "chr2", 200, 400
        }' >$seed.bed
    done
    table sheet 'A x 1.bed' 'A x 2.bed' 'A y 3.bed'
    ChromHMM BinarizeBed -peaks sizes . sheet theirs
    chromdom bin --preset chromhmm --format peaks --sizes sizes --sheet sheet | chromdom binarize |
        chromdom view --format chromhmm -o ours
    diff -r ours theirs
}
