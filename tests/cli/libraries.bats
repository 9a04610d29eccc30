#!/usr/bin/env bats
# What bin and import tell of the libraries behind their columns: spike-ins, controls and peaks.
load helpers
load bin_helpers

before_test() {
    sam '0 chr1 10 40M' '0 chr1 20 40M' '0 chr2 10 40M' >1.sam
    for copy in 2 3 4 5; do cp 1.sam $copy.sam; done
    rows 'sample chrom start end K4 K27' 'a chr1 0 200 4 1' 'a chr1 200 400 0 3' 'a chr1 400 600 1 1' \
        'b chr1 0 200 2 0' 'b chr1 200 400 5 2' 'b chr1 400 600 1 1' >counts.tsv
}

# attribute NAME <STREAM: by column.
attribute() {
    chromdom view --format header |
        jq -c --arg key "$1" '[.columns[] | {key: .name, value: .attributes[$key]} | select(.value)] | from_entries'
}

@test "bin takes reads that are named as a control for the control of the other reads" {
    same "$(chromdom bin K4=1.sam Input=2.sam K27=3.sam 2>said | attribute control)" '{"K4":"Input","K27":"Input"}'
    said 'Input is taken for the control of K4, K27; another name makes it a mark'
    rows 'a K4 1.sam' 'a IgG 2.sam' 'a K27 3.sam 4.sam' >sheet
    same "$(chromdom bin -q --sheet sheet | attribute control)" '{"K27":"control","K4":"IgG"}'
    same "$(chromdom bin -q --preset chromhmm K4=1.sam WCE=2.sam | attribute control)" '{}'
    same "$(chromdom bin -q Input=1.sam | chromdom view --format header | jq -r '.columns[2].role')" signal
    rows 'chr1 0 300' >peaks.bed
    same "$(chromdom bin -q K4=1.sam K27=peaks.bed Input=2.sam | attribute control)" '{"K4":"Input"}'
    same "$(chromdom bin -q K4=1.sam Input=peaks.bed | attribute control)" '{}'
}

# controls_of TITLES VALUES [OPTION...]: of a table that has these values in three bins.
controls_of() {
    rows "chrom start end $1" "chr1 0 200 $2" "chr1 200 400 $2" "chr1 400 600 $2" |
        chromdom import "${@:3}" 2>said | attribute control
}

@test "spike-in reads add up over replicates, a repeated file counts once, and unknown is 0" {
    rows 'sample mark file control spike_in_reads' 'a K4 1.sam 4.sam 300' 'a K4 1.sam 5.sam 300' \
        'a K4 2.sam NA 50' 'b K4 3.sam NA 700' 'a K27 2.sam NA NA' 'b K27 3.sam NA 9' >sheet
    chromdom bin --sheet sheet -o all.crs 2>said
    said "'spike_in_reads' is taken for counts of spike-in reads"
    same "$(attribute spike_in <all.crs)" '{"K4":[350,700],"K27":[0,9]}'
    for sample in a b; do chromdom bin -q --sheet sheet --sample $sample -o $sample.crs; done
    chromdom bin -q K4=1.sam K27=2.sam -o c.crs
    same "$(chromdom cat -q --fill b.crs c.crs a.crs | attribute spike_in)" '{"K4":[700,0,350],"K27":[9,0,0]}'
    same "$(chromdom cat -q --fill c.crs a.crs | attribute control)" '{"K4":"control"}'
    same "$(chromdom select -q --where 'sample == "b"' -c K4 all.crs | attribute spike_in)" '{"K4":[700]}'
    same "$(chromdom cat -q --stack all.crs | attribute spike_in | jq -c .b_K4)" '[700]'
}

@test "a factor is stored as its reciprocal, under any usual title" {
    for title in spike_in_factor 'Scale factor' scalingFactor spikein.scale.factor; do
        printf '%s\n' "sample,mark,file,$title" a,K4,1.sam,0.5 a,K4,2.sam,4 b,K4,3.sam,1 >sheet
        same "$(chromdom bin -q --sheet sheet | attribute spike_in)" '{"K4":[2.25,1]}'
    done
}

@test "a bare spike_in is reads only if its numbers show it, and names are passed over" {
    rows 'mark file SpikeIn' 'K4 1.sam 15000' 'K27 2.sam 800' >sheet
    same "$(chromdom bin --sheet sheet 2>said | attribute spike_in)" '{"K4":[15000],"K27":[800]}'
    said 'is taken for counts of spike-in reads'
    for value in 0.8 2 1500.5; do
        rows 'mark file spike_in' 'K4 1.sam 15000' "K27 2.sam $value" >sheet
        fails 1 'spike_in_reads if it counts reads, or spike_in_factor' chromdom bin --sheet sheet -o out
    done
    rows 'mark file Spikein' 'K4 1.sam 1.fly.bam' >sheet
    same "$(chromdom bin --sheet sheet 2>said | attribute spike_in)" '{}'
    said 'holds no numbers'
}

@test "spike-ins that are wrong, disagree or are known for only some rows are not stored" {
    for value in 0 -3 many Inf; do
        rows 'mark file spike_in_reads' "K4 1.sam $value" >sheet
        fails 1 "line 2: column 'spike_in_reads': expected a number above 0" chromdom bin --sheet sheet -o out
    done
    rows 'mark file spike_in_reads' 'K4 1.sam 5' 'K4 1.sam 6' >sheet
    fails 1 'line 3: 1.sam comes again, with another spike-in' chromdom bin --sheet sheet -o out
    rows 'mark file spike_in_reads' 'K4 1.sam 5' 'K4 2.sam NA' >sheet
    same "$(chromdom bin --sheet sheet 2>said | attribute spike_in)" '{}'
    said 'only some rows of K4 have a spike-in'
}

@test "import --sheet gives a table its spike-ins, by mark or for a whole sample" {
    rows 'sample mark spike_in_reads' 'b K4 20' 'a K4 10' 'a K4 10' 'c K4 1' 'a K9 1' >sheet
    same "$(chromdom import --sheet sheet counts.tsv 2>said | attribute spike_in)" '{"K4":[20,20]}'
    said '3 rows kept, 1 of other samples, 1 of other marks'
    head -4 counts.tsv | cut -f 2- >lone.tsv
    fails 1 'has several samples' chromdom import --sheet sheet lone.tsv -o out
    rows 'sample scale_factor' 'b 0.25' >sheet
    same "$(chromdom import -q --sheet sheet counts.tsv | attribute spike_in)" '{"K4":[0,4],"K27":[0,4]}'
    same "$(chromdom import -q --sheet sheet lone.tsv | attribute spike_in)" '{"K4":[4],"K27":[4]}'
    rows 'sample scale_factor' 'z 0.25' >sheet
    fails 1 'has no spike-in for any counts' chromdom import --sheet sheet counts.tsv -o out
    rows 'sample mark' 'a K4' >sheet
    fails 1 'line 1: expected a header' chromdom import --sheet sheet counts.tsv -o out
}

@test "marks share their control's column although each sample lacks one of them" {
    rows 'a K4 1.sam 4.sam' 'a K9 2.sam 4.sam' 'b K9 2.sam 5.sam' 'b K27 3.sam 5.sam' 'c K4 1.sam 3.sam' >sheet
    chromdom bin -q --sheet sheet -o bins.crs
    same "$(attribute control <bins.crs)" '{"K27":"control","K4":"control","K9":"control"}'
    same "$(library_sizes control <bins.crs | jq -c .)" '[3,3,3]'
    chromdom train -q -k 2 -e 'negbin:K*~control' bins.crs -o trained.crs
    # A mark that is there with no control must not get the others'.
    rows 'b K4 1.sam' >>sheet
    same "$(chromdom bin -q --sheet sheet | attribute control | jq -c '[.K4 == .K9, .K27 == .K9]')" '[false,true]'
}

@test "controls come back from view and import, stacked ones too" {
    rows 'a K4 1.sam 4.sam' 'a K9 2.sam 5.sam' 'a K5 3.sam 4.sam' 'b K4 1.sam 4.sam' 'b K9 2.sam 5.sam' \
        'b K5 3.sam 4.sam' >sheet
    chromdom bin -q --sheet sheet -o bins.crs
    chromdom cat -q --stack bins.crs -o stacked.crs
    for stream in bins.crs stacked.crs; do
        chromdom view $stream | chromdom import -q -o back.crs
        same "$(attribute control <back.crs)" "$(attribute control <$stream)"
    done
    same "$(chromdom view bins.crs | chromdom import -q | attribute library_size)" \
        "$(attribute library_size <bins.crs)"
}

@test "import knows controls by name, and leaves calls, ratios, genes and named columns alone" {
    same "$(controls_of 'K4 Input K27' '3 1 0')" '{"K4":"Input","K27":"Input"}'
    said 'Input is taken for the control of K4, K27'
    same "$(controls_of 'ES_K4 NP_K4 NP_IgG ES_IgG' '3 1 0 2')" '{"ES_K4":"ES_IgG","NP_K4":"NP_IgG"}'
    same "$(controls_of 'K4 K27 Input' '3 1 2' --signal K4)" '{"K4":"Input"}'
    same "$(controls_of 'K4 Input' '3 1' --signal K4,Input)" '{}'
    same "$(controls_of 'K4 WCE' '1 0')" '{}'
    same "$(controls_of 'K4 input' '3 -1')" '{}'
    same "$(controls_of 'control_H3K4me3 treated_H3K4me3' '3 2')" '{}'
    same "$(controls_of 'gene K4 Input' 'g 3 1')" '{}'
}

@test "peaks come back from view and import, and other fractions are no peaks" {
    rows 'chr1 150 650' 'chr1 2010 2047' >peaks.bed
    rows 'chr1 4000' >sizes
    rows 'chr1 0 200 0.3137' 'chr1 200 400 0.9021' >low.bedGraph
    rows 'chr1 0 3000 0.75' 'chr1 3000 3400 1' >methylation.bedGraph
    chromdom bin -q --sizes sizes peaks.bed low.bedGraph methylation.bedGraph | chromdom view -o table.tsv
    same "$(chromdom import -q table.tsv | attribute peaks)" '{"peaks":true}'
}
