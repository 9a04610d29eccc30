#!/usr/bin/env bats
# What workflows need of bin: a sheet's contents, and one of its samples at a time.
load helpers

make_sheet() {
    mkdir reads
    printf 'chr1\t%s\t%s\tr\t60\t+\n' 0 50 >reads/a.bed
    printf 'chr1\t%s\t%s\tr\t60\t+\n' 200 250 210 260 >reads/b.bed
    printf '%s\r\n' 'File,Mark,Sample,Control' 'a.bed,K4,"one, two",b.bed' 'b.bed,K4,three,' >reads/sheet.csv
}

@test "--list prints a sheet as it was understood" {
    make_sheet
    same "$(chromdom bin --sheet reads/sheet.csv --list | tr '\t' '|')" "sample|mark|file|role
one, two|K4|reads/a.bed|signal
one, two|K4|reads/b.bed|control
three|K4|reads/b.bed|signal"
}

@test "--list takes a sheet from a pipe" {
    make_sheet
    same "$(printf 'one\tK4\treads/a.bed\n' | chromdom bin --sheet - --list | tr '\t' '|')" "sample|mark|file|role
one|K4|reads/a.bed|signal"
}

@test "no file that a sheet lists is replaced, even if --sample leaves it out" {
    make_sheet
    cp reads/a.bed before.bed
    fails 2 'a.bed is an input' chromdom bin --sheet reads/sheet.csv -o reads/a.bed
    fails 2 'a.bed is an input' chromdom bin --sheet reads/sheet.csv --sample three -o reads/a.bed
    fails 2 'a.bed is an input' chromdom bin --sheet reads/sheet.csv --sample three --list -o reads/a.bed
    cmp before.bed reads/a.bed
}

@test "--sample takes one sample from a sheet" {
    make_sheet
    same "$(chromdom bin --sheet reads/sheet.csv --sample three | chromdom view | column_of K4 | xargs)" '0 2'
    fails 1 "has no sample 'four'" chromdom bin --sheet reads/sheet.csv --sample four
}

@test "samples binned apart and put together equal the sheet binned whole" {
    make_sheet
    echo 'a.bed,K27,three,' >>reads/sheet.csv
    printf 'chr1\t600\n' >sizes
    chromdom bin --sizes sizes --sheet reads/sheet.csv --sample 'one, two' -o 1.crs
    chromdom bin --sizes sizes --sheet reads/sheet.csv --sample three -o 2.crs
    same "$(chromdom cat 1.crs 2.crs | chromdom view)" \
        "$(chromdom bin --sizes sizes --sheet reads/sheet.csv | chromdom view)"
}

# bins SHEET: all that the stream holds, but for the command that made it.
bins() {
    chromdom bin -q --sheet "$1" -o bins.crs
    chromdom view bins.crs
    chromdom view --format header bins.crs | jq 'del(.history)'
}

@test "what --list prints is a sheet that gives the same bins" {
    make_sheet
    cd reads
    # Each has the titles that are printed after the first four, and a sheet.
    for case in \
        'format spike_in_factor condition replicate:condition,replicate,mark,file,scale_factor,format,control|A,1,K4,a.bed,0.49,fragments,b.bed|B,1,K4,b.bed,3,,a.bed' \
        'spike_in:mark,file,ecoli_reads,control|K4,a.bed,1000,b.bed|K9,b.bed,NA,' \
        'spike_in_reads:mark,file,ecoli_reads|K4,a.bed,49' \
        'role:sample,mark,file,role|s,K4,a.bed,case|t,K4,b.bed,control' \
        'role:sample,mark,file,role|s,K4,a.bed,signal|s,input,b.bed,control'; do
        tr '|' '\n' <<<"${case#*:}" >sheet.csv
        chromdom bin -q --list --sheet sheet.csv -o listed.tsv
        same "$(head -1 listed.tsv | cut -f5- | xargs)" "${case%%:*}"
        same "$(bins listed.tsv)" "$(bins sheet.csv)"
    done
}
