load helpers
load helpers_rows

# qnorm((rank(c(5, 1, 5, 9)) - 0.5) / 4)
@test "normal scores: ties share their mean rank, and missing values take none" {
    stream x.crs 'x y' '5 NA' '1 NA' 'NA NA' '5 NA' '9 7'
    same "$(chromdom quantile-normalize x.crs | rounded x,y)" '0 NA|-1.1503 NA|NA NA|0 NA|1.1503 0'
}

@test "each sample is ranked on its own, unless pooled" {
    stream x.crs 'sample x' 'A 1' 'A 2' 'B 30' 'B 20'
    same "$(chromdom quantile-normalize x.crs | rounded x)" '-0.6745|0.6745|0.6745|-0.6745'
    same "$(chromdom quantile-normalize --pooled x.crs | rounded x)" '-1.1503|-0.3186|1.1503|0.3186'
    same "$(chromdom quantile-normalize x.crs | attribute x library_size)" null
}

# quantile(c(10, 20, 20, 50), (1:8 - 0.5) / 8, type = 5)
@test "a reference of another length is interpolated" {
    stream x.crs x 8 7 6 5 4 3 2 1
    stream reference.crs 'y x z' '0 20 NA' '0 10 NA' '0 50 NA' 'Inf 20 NA'
    same "$(chromdom quantile-normalize --reference reference.crs x.crs | cells x)" '50|42.5|27.5|20|20|17.5|12.5|10'
    stream other.crs 'w y z' '1 1 1'
    fails 1 "reference.crs: no column matches 'w'" chromdom quantile-normalize -c w --reference reference.crs other.crs
    fails 1 'y has infinite values' chromdom quantile-normalize -c y --reference reference.crs other.crs
    fails 1 'z has no values' chromdom quantile-normalize -c z --reference reference.crs other.crs
}

@test "a column's own distribution undoes any increasing function, tallied or sorted" {
    many_bins bins.crs 20000
    chromdom scale --multiply 3 --asinh bins.crs | chromdom quantile-normalize --reference bins.crs |
        chromdom view | cmp - <(chromdom view bins.crs)
}

@test "--jitter breaks ties by the seed, and keeps the order of distinct counts" {
    many_bins bins.crs 20000
    chromdom quantile-normalize -t 1 --jitter 0.01 bins.crs -o one.crs
    chromdom quantile-normalize -t 7 --jitter 0.01 bins.crs -o seven.crs
    cmp one.crs seven.crs
    paste <(chromdom view --no-header -c n one.crs) <(chromdom view --no-header -c n bins.crs) | sort -gu >pairs
    same "$(wc -l <pairs)" 40000
    cut -f2 pairs | sort -nc
    [ "$(chromdom quantile-normalize --jitter 0.01 --seed 2 bins.crs | cells n)" != "$(cells n <one.crs)" ]
}

@test "a stream with no records passes through" {
    stream x.crs 'x y' '1 2'
    chromdom select --where 'x>1' x.crs | chromdom scale --smooth 1 --z --row-z | chromdom quantile-normalize |
        chromdom binarize | chromdom select --shuffle | chromdom cat - | chromdom cat --stack - -o none.crs
    same "$(chromdom view none.crs | flat)" 'x y'
}
