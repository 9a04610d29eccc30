#!/usr/bin/env bats
# What a stream says of its samples travels with them through filters that know nothing of it.
# tests/describe_samples.c gives the design and the list `yield`, which is 97, 98 and 99 for the
# samples a, b and c.
# shellcheck disable=SC2154 # for_each_filter sets filter, input and call
load helpers
load every_filter

setup_file() {
    make_shared_inputs
    for stream in genes bins decoded other states; do
        chromdom cat -q a=$stream.crs b=$stream.crs | "$BUILD/tests/describe-samples" -o two.crs
        chromdom cat -q c=$stream.crs -o c.$stream.crs
        mv two.crs $stream.crs
    done
}

before_test() {
    copy_shared_inputs
}

in_header() {
    chromdom view --format header | jq -c "$1"
}

YIELD='[.columns[] | select(.name == "a" or .attributes.mark == "a").attributes.yield] | unique'

carries() {
    [ "$input" != study.crs ] || return 0 # these make one sample of many, as their own tests show
    "${call[@]}" "$input" -o result
    [ "$(head -c 4 result | tail -c 3)" = CRS ] || return 0
    echo "$filter" >>streams
    same "$(in_header .design <result)" '{"tissue":["of a","of b"],"lab":["one","one"]}'
    # The lists describe a library's counts, and go with its size when the values are replaced.
    case $filter in
    scale | quantile-normalize | binarize | segment) same "$(in_header "$YIELD" <result)" '[null]' ;;
    annotate) ;; # it has no column of a library
    *) same "$(in_header "$YIELD" <result)" '[[97,98]]' ;;
    esac
}

@test "every filter that writes a stream carries the design and the lists of its samples" {
    for_each_filter carries '*.crs'
    same "$(xargs <streams)" \
        "tss-window select join cat scale quantile-normalize nb-normalize binarize train decode simulate lrt segment annotate"
    chromdom compare -q --stream decoded.crs other.crs -o changes.crs
    same "$(in_header .design.tissue <changes.crs)" '["of a","of b"]'
}

@test "a sample that select leaves out takes its entries along" {
    same "$(chromdom select -q --where 'sample==b' bins.crs | in_header "[.samples, .design, ($YIELD)]")" \
        '[["b"],{"tissue":["of b"],"lab":["one"]},[[98]]]'
}

@test "cat keeps each sample's entries, and leaves unknown what a stream does not say" {
    "$BUILD/tests/describe-samples" c.bins.crs -o described.crs
    same "$(chromdom cat -q described.crs bins.crs | in_header "[.design.tissue, ($YIELD)]")" \
        '[["of c","of a","of b"],[[99,97,98]]]'
    same "$(chromdom cat -q bins.crs c.bins.crs | in_header "[.design.tissue, ($YIELD)]")" \
        '[["of a","of b",""],[[97,98,null]]]'
}

@test "stacked samples keep their own entries, and the design that they share" {
    same "$(chromdom cat -q --stack bins.crs | in_header '[.design, (.columns[2:][] | .name, .attributes.yield)]')" \
        '[{"lab":["one"]},"a_a",[97],"b_a",[98]]'
}
