#!/usr/bin/env bats
# The samples' design: how sheets and tables give it, and how view and select use it.
load helpers
load bin_helpers

before_test() {
    rows 'chr1 0 50 r 60 +' | tee a b c >d
    rows 'sample x' 'E1_core 1' 'E10_core 2' 'E2_core 3' | chromdom import -q -o three.crs
}

shown() {
    chromdom view --format design | tr '\t\n' ' |'
}

# of_sheet ROW...
of_sheet() {
    rows "$@" >sheet
    chromdom bin --sheet sheet 2>said | shown
}

# attached ROW...
attached() {
    rows "$@" >design
    chromdom cat --design design three.crs 2>said | shown
}

@test "a sheet's other columns stay with its samples, whole or one by one" {
    expected='sample Condition lane dose|s1 None L1,L2 007|s2 drug L1 NA|'
    same "$(of_sheet 'sample Condition mark file lane dose' 's1 None K4 a L2 007' 's1 None K4 b L1 007' 's2 drug K4 c L1 NA')" "$expected"
    said 'differ in lane'
    for sample in s1 s2; do chromdom bin -q --sheet sheet --sample $sample -o $sample.crs; done
    same "$(chromdom cat -q s1.crs s2.crs | shown)" "$expected"
    same "$(chromdom bin -q --sheet sheet --list | sed -n '1p;$p' | xargs)" \
        'sample mark file role Condition lane dose s2 K4 c signal drug L1 NA'
}

@test "without a sample column, conditions and replicates make the samples" {
    same "$(of_sheet 'condition replicate mark file' 'A 1 K4 a' 'A 2 K4 b' 'B 1 K4 c' 'B 1 K4 d')" \
        'sample condition replicate|A_1 A 1|A_2 A 2|B_1 B 1|'
    said 'each condition and replicate is one, such as A_1'
    same "$(of_sheet 'condition mark file' 'A K4 a' 'B K4 b')" 'sample condition|A A|B B|'
    same "$(of_sheet 'donor condition mark file' 'p A K4 a' 'q A K4 b' 'p B K4 c')" \
        'sample donor condition|A_p p A|A_q q A|B_p p B|'
    same "$(of_sheet 'condition batch mark file' 'A x K4 a' 'A y K4 b')" 'sample condition batch|A_x A x|A_y A y|'
    same "$(of_sheet 'condition batch mark file' 'A x K4 a' 'A y K9 b')" 'sample condition batch|A A x,y|'
    same "$(of_sheet 'cell_line condition rep mark file' 'HeLa A 1 K4 a' 'HeLa B 1 K4 b')" \
        'sample cell_line condition rep|A_1 HeLa A 1|B_1 HeLa B 1|'
    same "$(of_sheet 'cell condition mark file' 'H1 A K4 a' 'H1 B K4 b' 'H9 A K4 c')" \
        'sample cell condition|H1_A H1 A|H1_B H1 B|H9_A H9 A|'
}

@test "without conditions, replicates are pooled and cell types are samples" {
    same "$(of_sheet 'replicate mark file' '1 K4 a' '2 K4 b')" 'sample replicate|NA 1,2|'
    same "$(of_sheet 'cell_type replicate mark file' 'ES 1 K4 a' 'ES 2 K4 b' 'NP 1 K4 c')" 'sample replicate|ES 1,2|NP 1|'
}

@test "a usual word for the condition serves as one, unless it sorts the marks" {
    same "$(of_sheet 'treatment replicate mark file' 'A 1 K4 a' 'B 1 K4 b')" \
        'sample treatment replicate condition|A_1 A 1 A|B_1 B 1 B|'
    said "column 'treatment' is taken for the condition"
    same "$(of_sheet 'sample group mark file' 's on K4 a' 's off K9 b')" 'sample group|s off,on|'
}

@test "a column that names each library makes no samples" {
    same "$(of_sheet 'SampleID Condition Replicate Factor bamReads' 'w A 1 K4 a' 'x A 1 K9 b' 'y A 2 K4 c' 'z A 2 K9 d')" \
        'sample SampleID Condition Replicate|A_1 w,x A 1|A_2 y,z A 2|'
    same "$(of_sheet 'sample condition replicate mark file' 'w A 1 K4 a' 'y A 2 K4 c')" 'sample condition replicate|w A 1|y A 2|'
    of_sheet 'sample condition mark file' 'w A K4 a' 'x A K9 b' >/dev/null
    said 'no sample has two marks'
}

@test "a sheet whose samples are in doubt is refused" {
    rows 'sample condition mark file' 's A K4 a' $'t 5\xb5M K4 b' >sheet
    fails 1 'sheet, line 3: column 2 is not UTF-8' chromdom bin --sheet sheet
    rows 'sample condition mark file' 's A K4 a' 's B K9 b' >sheet
    fails 1 'line 3: sample s comes again in another condition' chromdom bin --sheet sheet
    rows 'condition replicate hour mark file' 'A 1 0 K4 a' 'A 1 6 K4 b' >sheet
    fails 1 'line 3: K4 comes again, with another hour' chromdom bin --sheet sheet
    rows 'condition mark file' 'A K4 a' 'A K4 b' >sheet
    fails 1 'line 3: K4 comes again, as a replicate or' chromdom bin --sheet sheet
    rows 'condition replicate mark file' 'A_1 2 K4 a' 'A 1_2 K4 b' >sheet
    fails 1 'two samples would be called A_1_2' chromdom bin --sheet sheet
}

@test "sheets in the manner of nf-core are told what to change" {
    same "$(of_sheet 'sample condition replicate antibody bam' 'wt wt 1 K4 a' 'wt wt 2 K4 b')" 'sample condition replicate|wt wt 1,2|'
    said 'warning: sheet: the replicates of a sample are added up'
    rows 'sample bam antibody control' 'ip a K4 wce' 'wce b' >sheet
    fails 1 "no file 'wce'; give a control by its file" chromdom bin --sheet sheet
    rows 'sample fastq_1 fastq_2 antibody control' 'ip a b K4 wce' >sheet
    fails 1 'one called file for the aligned reads' chromdom bin --sheet sheet
}

@test "a last column with no title is passed over, and a file in two samples is mentioned" {
    printf '%s\n' sample,mark,file, s,K4,a,again t,K4,a, >sheet
    same "$(chromdom bin --sheet sheet 2>said | shown)" 'sample|s|t|'
    said 's and t have the same file for K4, a'
}

@test "conditions that differ only in letter case stay apart, with a warning" {
    same "$(of_sheet 'sample condition mark file' 's WT K4 a' 't wt K4 b')" 'sample condition|s WT|t wt|'
    said 'line 3: WT and wt are two conditions'
}

@test "a design is attached by whole names or their first words, and misfits are named" {
    same "$(attached 'E1 ES' 'E2 brain' 'E3 brain')" 'sample condition|E1_core ES|E10_core NA|E2_core brain|'
    said '2 samples matched, 1 not in the stream, 1 not listed'
    said 'no sample E3'
    said 'no row for E10_core'
    same "$(attached 'id cell_type' 'E1_core x')" 'sample cell_type|E1_core x|E10_core NA|E2_core NA|'
    same "$(attached 'condition batch' 'E1_core A 1' 'E2_core B 2')" 'sample condition batch|E1_core A 1|E10_core NA NA|E2_core B 2|'
    same "$(attached 'mark file sample age' 'K4 gone E1 3' 'K9 gone E1 3')" 'sample age|E1_core 3|E10_core NA|E2_core NA|'
    rows 'x A' 'y B' >design
    fails 1 'it has x, y, and the stream has E1_core, E10_core, E2_core' chromdom cat --design design three.crs
    rows 'E1 A 1' >design
    fails 1 'line 1: expected only a sample and its condition' chromdom cat --design design three.crs
}

@test "a new design replaces only its own columns, and view's table is a design" {
    rows 'sample condition batch' 'E1 A 1' 'E10 A 2' 'E2 B 1' >old
    chromdom cat -q --design old three.crs -o old.crs
    rows 'Sample CONDITION' 'E1 C' >new
    same "$(chromdom cat --design new old.crs 2>said | shown)" 'sample condition batch|E1_core C 1|E10_core NA 2|E2_core NA 1|'
    same "$(chromdom view --format design old.crs | chromdom cat -q --design - three.crs | shown)" "$(shown <old.crs)"
}

@test "a title is no sample, though a sample's name begins with it" {
    rows 'sample x' 'sample_1 1' 'other 2' | chromdom import -q -o three.crs
    same "$(attached 'sample condition' 'sample_1 A' 'other B')" 'sample condition|sample_1 A|other B|'
    same "$(attached 'sample_1 A' 'other B')" 'sample condition|sample_1 A|other B|'
    rows 'sample x' 'sample 1' | chromdom import -q -o three.crs
    same "$(attached 'sample condition' 'sample A')" 'sample condition|sample A|'
}

@test "import takes a design for tables and for segmentations" {
    rows 'sample condition spike_in_reads' 'a A 100' 'b B 200' >design
    rows 'sample K4' 'a 5' 'b 7' >table
    rows 'chr1 0 200 E1' | tee a_segments.bed >b_segments.bed
    for input in '--design design table' '--sheet design table' '--design design .'; do
        # shellcheck disable=SC2086 # several words
        same "$(chromdom import -q $input | shown)" 'sample condition|a A|b B|'
    done
}

@test "select chooses samples by their design" {
    rows 'sample condition dose' 'E1 A 5' 'E2 B 10' >design
    chromdom cat --design design three.crs -o all.crs 2>said
    same "$(chromdom select -q --where 'condition==A' all.crs | shown)" 'sample condition dose|E1_core A 5|'
    same "$(chromdom select -q --where 'condition!=A and x>0' all.crs | shown)" 'sample condition dose|E2_core B 10|'
    same "$(chromdom select -q --where 'dose==10 or x==2' all.crs | chromdom view | column_of x | xargs)" '2 3'
    same "$(chromdom select -q --where 'condition==NA' all.crs | chromdom view | column_of x | xargs)" 2
}
