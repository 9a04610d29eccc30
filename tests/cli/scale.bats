load helpers
load helpers_rows

@test "each function gives its known values, and missing stays missing" {
    stream x.crs x 1 2.5 NA 4096
    same "$(chromdom scale --log x.crs | rounded x)" '0|0.9163|NA|8.3178'
    same "$(chromdom scale --log2 x.crs | rounded x)" '0|1.3219|NA|12'
    same "$(chromdom scale --log1p x.crs | rounded x)" '0.6931|1.2528|NA|8.318'
    same "$(chromdom scale --asinh x.crs | rounded x)" '0.8814|1.6472|NA|9.0109'
    same "$(chromdom scale --sqrt --multiply 4 x.crs | rounded x)" '2|3.1623|NA|128'
}

@test "a value outside the domain is an error, or missing and counted on request" {
    stream x.crs 'x y' '1 -4' '0 4' '3 9'
    fails 1 'x has the value 0, for which --log has no finite result; use --log1p' chromdom scale --log -c x x.crs -o out.crs
    fails 1 'y has the value -4' chromdom scale --sqrt x.crs -o out.crs
    [ ! -e out.crs ]
    fails 0 'y: 1 values' chromdom scale --sqrt --z --undefined missing x.crs
    same "$(chromdom scale --sqrt --undefined missing x.crs | cells y)" 'NA|2|3'
}

@test "--z works in each sample, or pooled, even far from zero" {
    stream x.crs 'sample x y' 'A 1 0.1' 'A 2 0.1' 'A 3 0.1' 'B 1000000000001 NA' 'B NA NA' 'B 1000000000003 NA'
    same "$(chromdom scale --z x.crs | rounded x,y)" '-1 0|0 0|1 0|-0.7071 NA|NA NA|0.7071 NA'
    fails 0 'y is constant in A' chromdom scale -q --z x.crs
    stream y.crs 'sample x' 'A 1' 'A 2' 'B 3'
    same "$(chromdom scale --z --pooled y.crs | cells x)" '-1|0|1'
}

@test "--z over many blocks has mean 0 and variance 1, at any number of threads" {
    many_bins bins.crs 20000
    chromdom select -c n,x bins.crs | chromdom cat --stack a=- b=bins.crs -o wide.crs
    chromdom scale --log1p --z -c '*_n' wide.crs | chromdom view --no-header -c a_n >z
    near "$(awk '{ s += $1 } END { printf "%.9f", s }' z)" 0 1e-6
    near "$(awk '{ s += $1 * $1 } END { printf "%.9f", s }' z)" 39999 1e-6
    cmp <(chromdom scale -t 1 --smooth 3 --asinh --z wide.crs) <(chromdom scale -t 7 --smooth 3 --asinh --z wide.crs)
}

@test "--row-z standardises each record" {
    stream x.crs 'a b c' '1 2 3' '0.1 0.1 0.1' '4 NA 8'
    same "$(chromdom scale --row-z x.crs | rounded a,b,c)" '-1 0 1|0 0 0|-0.7071 NA 0.7071'
    fails 0 '1 records have no spread' chromdom scale --row-z x.crs
    fails 1 'two columns' chromdom scale --row-z -c a x.crs
}

@test "--smooth stops at gaps and at the ends of chromosomes" {
    stream x.crs 'chrom start end x' 'chr1 0 200 3' 'chr1 200 400 6' 'chr1 400 600 0' 'chr1 600 800 NA' \
        'chr1 1000 1200 9' 'chr1 1400 1600 5' 'chr2 0 200 1'
    same "$(chromdom scale --smooth 1 x.crs | cells x)" '4.5|3|3|NA|9|5|1'
    stream rows.crs x 3 6 0
    same "$(chromdom scale --smooth 1 rows.crs | cells x)" '4.5|3|3'
}

@test "attributes and models that a change makes false are dropped" {
    table in/A_chr1_signal.txt 'A chr1' 'k4 k9' '3 1' '4 0' '9 2' '0 7'
    table in/A_chr1_controlsignal.txt 'A chr1' Control 1 2 1 0
    chromdom import in -o bins.crs
    chromdom scale --log1p -c k4 bins.crs -o logged.crs
    same "$(attribute k4 library_size <logged.crs) $(attribute k4 control <logged.crs)" 'null null'
    same "$(attribute k9 library_size <logged.crs) $(attribute k9 control <logged.crs)" '[10] "control"'
    same "$(chromdom scale --sqrt -c control bins.crs | attribute k9 control)" null
    same "$(chromdom scale --smooth 1 -c control bins.crs | attribute k9 control)" '"control"'
    chromdom train -q -k 1 -e gaussian:k4 bins.crs -o trained.crs
    same "$(chromdom scale --sqrt -c k9 trained.crs | chromdom view --format model | jq .states)" 1
    same "$(chromdom scale --sqrt -c k4 trained.crs | chromdom view --format header | jq .model)" null
}

@test "wrong uses of scale are refused" {
    stream x.crs 'chrom start end name x y' 'chr1 0 5 a 1e200 -1e200' 'chr1 7 9 b -1e200 0'
    fails 2 'nothing to do' chromdom scale x.crs
    fails 2 'only one of --log and --sqrt' chromdom scale --sqrt --log x.crs
    fails 2 'goes with --z' chromdom scale --log --pooled x.crs
    fails 1 'cannot be changed' chromdom scale --log -c end x.crs
    fails 1 'holds text' chromdom scale --log -c name x.crs
    fails 1 'too large' chromdom scale --z x.crs
    fails 1 'too large' chromdom scale --row-z x.crs
}

@test "a repeated -c adds up" {
    stream in.crs 'a b c' '4 9 16'
    same "$(chromdom scale --sqrt -c a -c b in.crs | cells a,b,c)" '2 3 16'
}
