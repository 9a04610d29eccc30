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
