load helpers
load helpers_rows

SAMPLE=/usr/share/doc/chromhmm/examples/SAMPLEDATA_HG18

import() {
    chromdom import -q --format chromhmm "$@"
}

@test "a folder of calls: cells are samples, marks match by name, and 2 is missing" {
    table in/B_chr10_binary.txt 'B chr10' 'k9 k4' '1 0'
    table in/B_chr2_binary.txt 'B chr2' 'k9 k4' '0 0' '2 1'
    table in/A_chr2_binary.txt 'A chr2' 'k4 k9' '0 1'
    table in/A_chr2_signal.txt 'A chr2' 'k4 k9' '0 7'
    gzip in/B_chr2_binary.txt
    same "$(import --width 50 in | chromdom view | flat)" \
        'sample chrom start end k4 k9|A chr2 0 50 0 1|B chr2 0 50 0 0|B chr2 50 100 1 NA|B chr10 0 50 0 1'
    cmp <(import -t 1 in) <(import -t 7 in)
}

@test "signal files give counts, library sizes and controls" {
    table in/A_chr1_signal.txt 'A chr1' 'k4 k9' '2 -1' '1234567890 300'
    table control/A_chr1_controlsignal.txt 'A chr1' 'k9 k4' '1 2' '3 4'
    import in control -o bins.crs
    same "$(cells k4,k9,control_k4 <bins.crs)" '2 NA 2|1234567890 300 4'
    same "$(attribute k9 library_size <bins.crs) $(attribute k9 control <bins.crs)" '[300] "control_k9"'
    chromdom view --format chromhmm bins.crs -o out
    diff -r in out
}

@test "a table saved another way reads the same" {
    printf '\xef\xbb\xbfA\tchr1\t\r\n"k4"\t"k9"\r\n0\t1 \r\n\r\n1.0 0\r\n0\t0' >A_chr1_binary.txt
    same "$(import A_chr1_binary.txt | cells k4,k9)" '0 1|1 0|0 0'
}

@test "with no file name to go by, only a plain case is read" {
    same "$(printf 'A\tchr1\nk4\n0\n1\n' | import | attribute k4 library_size)" null
    same "$(printf 'A\tchr1\nk4\n2\n3\n' | import | attribute k4 library_size)" '[5]'
    table vague.txt 'A chr1' k4 0 2
    fails 1 'a count or a missing call' import vague.txt
}

@test "a faulty table names its file and line" {
    refused() { table A_binary.txt "${@:2}" && fails 1 "$1" import A_binary.txt; }
    refused 'A_binary.txt, line 4: expected 0, 1 or 2 for k9' 'A chr1' 'k4 k9' '0 0' '0 3'
    refused 'line 3: expected a value for each of 2 marks, found 1' 'A chr1' 'k4 k9' 0
    refused 'found 3' 'A chr1' 'k4 k9' '0 0 0'
    refused 'two marks are named k4' 'A chr1' 'k4 k4'
    refused 'expected the names of the marks' 'A chr1' '0 1'
    refused 'expected a cell and a chromosome' 'A' 'k4'
    refused 'ends before' 'A chr1'
    refused 'cannot be named start' 'A chr1' start 0
    fails 1 'is empty' import /dev/null
    mkdir none
    fails 1 "none of ChromHMM's files" import none
    { printf 'A\tchr1\nk4\n'; seq 50000; } | gzip >cut_signal.txt.gz
    truncate -s 9000 cut_signal.txt.gz
    fails 1 cut_signal.txt.gz import cut_signal.txt.gz
}

@test "tables that do not fit together are refused" {
    table A_binary.txt 'A chr1' k4 0
    table B_binary.txt 'B chr1' 'k4 k9' '0 0'
    table C_signal.txt 'C chr1' k4 0
    table C_controlsignal.txt 'C chr1' Control 0 0
    fails 1 'A_binary.txt lacks the mark k9' import A_binary.txt B_binary.txt
    fails 1 'both hold chr1 of A' import A_binary.txt A_binary.txt
    fails 1 'has calls, and the other counts' import A_binary.txt C_signal.txt
    fails 1 'control with no signal' import C_controlsignal.txt
    fails 1 'numbers of bins' import C_signal.txt C_controlsignal.txt
}

@test "tables are written from the chromosome's start, with absent bins missing" {
    stream bins.crs 'chrom start end k4 n real' 'chr1 200 400 1 7 0.5' 'chr1 400 600 NA 0 1' 'chr1 800 1000 0 NA 1'
    chromdom view --format chromhmm -c k4 bins.crs -o out
    chromdom view --format chromhmm -c n bins.crs -o out
    same "$(flat <out/sample_chr1_binary.txt)" 'sample chr1|k4|2|1|2|2|0'
    same "$(flat <out/sample_chr1_signal.txt)" 'sample chr1|n|-1|7|0|-1|-1'
    fails 1 'real has other values' chromdom view --format chromhmm bins.crs -o out
    fails 2 'give -o FOLDER' chromdom view --format chromhmm bins.crs
}

@test "segments and dense BED come back as bins, and go out as they came" {
    table A_3_segments.bed 'chr1 0 400 E2' 'chr1 400 2000000 E1' 'chr1 2000200 2000450 E2' 'chr2 0 200 E1'
    import A_3_segments.bed -o states.crs
    same "$(chromdom select --where state==2 states.crs | cells sample,start,end)" \
        'A 0 200|A 200 400|A 2000200 2000400|A 2000400 2000450'
    chromdom view --format segments states.crs -o out/
    cmp A_3_segments.bed out/A_3_segments.bed
    { echo 'track name="B_2" description="B_2 (Emission ordered)" visibility=1 itemRgb="On"'
      printf 'chr1\t0\t600\t2\t0\t.\t0\t600\t1,2,3\n'; } >dense.bed
    import dense.bed | chromdom view --format chromhmm-dense | cmp - dense.bed
}

@test "segments may be unsorted, labelled, or have names alone" {
    table numbered.bed 'chr1 200 400 15_Quies' 'chr1 0 200 1_TssA' 'chr1 400 600 2'
    same "$(import numbered.bed | cells sample,state,label)" 'numbered 1 TssA|numbered 15 Quies|numbered 2 2'
    table named.bed 'chr1 0 200 Tx' 'chr1 200 400 Enh' 'chr1 400 600 Tx'
    same "$(import named.bed | cells state,label)" '1 Tx|2 Enh|1 Tx'
}

@test "files with a state on each line are bins from the chromosome's start" {
    table lines/A_3_chr2_statebyline.txt 'A chr2' MaxState 3 3 1 ''
    table lines/A_3_chr1_statebyline.txt 'A chr1' MaxState 2
    sed -i '2s/$/ E/' lines/*
    same "$(chromdom import -q --width 100 lines | cells sample,chrom,start,end,state)" \
        "A chr1 0 100 2|A chr2 0 100 3|A chr2 100 200 3|A chr2 200 300 1"
    echo 2 >>lines/A_3_chr2_statebyline.txt
    fails 1 "line 7: expected a state on the line before" chromdom import lines -o out.crs
    echo 0.5 >>lines/A_3_chr1_statebyline.txt
    fails 1 "line 4: expected one of the states" chromdom import lines -o out.crs
}

@test "faulty segments are refused" {
    refused() { table s.bed "${@:2}" && fails 1 "$1" import s.bed; }
    refused 'overlap at chr1:200' 'chr1 0 400 E1' 'chr1 200 600 E2'
    refused 'give their width with --width' 'chr1 0 50 E1' 'chr1 50 200 E2'
    refused "'Tx' has none" 'chr1 0 200 E1' 'chr1 200 400 Tx'
    refused 'states 1 to 1024' 'chr1 0 200 E0'
    refused 'was Tx before' 'chr1 0 200 1_Tx' 'chr1 200 400 1_Enh'
    refused 'start, end and state' 'chr1 0 200'
    refused 'expanded track' 'chr1 0 200 1 0 . 0 200 0,0,0 1 200 0'
    refused 'more than 2^31 bins' 'chr1 0 1000000000000 E1'
    refused 'has no segments' 'track name=A'
}

small_model() {
    table model_2.txt '2 1 E 0 0' 'probinit 1 1' 'probinit 2 0' \
        'transitionprobs 1 1 0.75' 'transitionprobs 1 2 0.25' 'transitionprobs 2 1 0.5' 'transitionprobs 2 2 0.5' \
        'emissionprobs 1 0 k4 0 0.875' 'emissionprobs 1 0 k4 1 0.125' 'emissionprobs 2 0 k4 0 0.25' 'emissionprobs 2 0 k4 1 0.75'
    stream bins.crs k4 0 1 1
}

@test "model_K.txt is read, and written back the same" {
    small_model
    chromdom decode --model model_2.txt bins.crs -o decoded.crs
    same "$(cells state <decoded.crs)" '1|2|2'
    same "$(chromdom view --format model decoded.crs | jq -c '[.transition, .emissions[0].parameters.probability]')" \
        '[[[0.75,0.25],[0.5,0.5]],[[0.125],[0.75]]]'
    chromdom view --format chromhmm-model decoded.crs | cmp - model_2.txt
    chromdom train -q -k 1 -e gaussian bins.crs -o gaussian.crs
    fails 1 'only bernoulli emissions' chromdom view --format chromhmm-model gaussian.crs
}

@test "a faulty model_K.txt says what is wrong" {
    small_model
    refused() { sed "$2" model_2.txt >bad.txt && fails 1 "$1" chromdom decode --model bad.txt bins.crs; }
    refused 'lacks some emissionprobs' 11d
    refused 'lacks some transitionprobs' 5d
    refused 'line 6: this probability was already given' 5p
    refused 'line 3: expected a state from 1 to 2' '3s/2/3/'
    refused "expected a probability, not '7.5'" '4s/0.75/7.5/'
    refused 'do not sum to 1' '11s/0.75/0.7/'
    refused 'was k4 before' '11s/k4/k9/'
    refused 'expected 4 fields' '4s/0.75//'
    refused 'expected probinit' '2s/prob//'
    refused 'number of states from 1 to 1024' '1s/2/99999999/'
}

# Both cells of ChromHMM's sample data, from 60 to 63 Mb.
sample_slice() {
    need_program ChromHMM
    [ -d $SAMPLE ] || skip 'chromhmm-example is not installed'
    mkdir in
    for cell in GM12878 K562; do
        zcat $SAMPLE/${cell}_chr11_binary.txt.gz | sed -n '1,2p;300003,315002p' >in/${cell}_chr11_binary.txt
    done
}

@test "a model that ChromHMM learned gives its segments" {
    sample_slice
    ChromHMM LearnModel -p 2 -r 5 -noautoopen -noenrich -noimage in theirs 6 hg18 >/dev/null
    import in | chromdom decode --method posterior --model theirs/model_6.txt -o decoded.crs
    chromdom view --format segments decoded.crs -o ours/
    chromdom view --format chromhmm-dense decoded.crs -o ours/
    for cell in GM12878 K562; do
        between "$(wc -l <ours/${cell}_6_segments.bed)" 200 5000
        cmp {ours,theirs}/${cell}_6_segments.bed
        cmp <(cut -f1-8 ours/${cell}_6_dense.bed) <(cut -f1-8 theirs/${cell}_6_dense.bed)
    done
}

@test "ChromHMM's MakeSegmentation takes our tables and model, and gives our segments" {
    slow_test
    sample_slice
    import in | chromdom train -q -k 6 | chromdom decode --method posterior -o decoded.crs
    chromdom view --format chromhmm decoded.crs -o tables
    diff -r in tables
    chromdom view --format chromhmm-model decoded.crs -o model_6.txt
    chromdom view --format segments decoded.crs -o ours/
    ChromHMM MakeSegmentation model_6.txt tables theirs >/dev/null
    between "$(wc -l <ours/K562_6_segments.bed)" 200 5000
    diff -r ours theirs
}
