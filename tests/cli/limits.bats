#!/usr/bin/env bats
# Input past the limits in chromdom(1), and small files that claim huge sizes, with little memory.
# for_each_filter calls the checks, and sets filter, input and call for them.
# shellcheck disable=SC2030,SC2031,SC2154,SC2317
load helpers
load helpers_rows
load every_filter

setup_file() {
    make_shared_inputs
}

before_test() {
    copy_shared_inputs
    if is_sanitized; then
        skip "AddressSanitizer cannot run under ulimit -v"
    fi
}

# within MEGABYTES COMMAND...: with that much address space, and five seconds of CPU time.
within() (
    ulimit -v $(($1 << 10)) -t 5 && timeout 120 "${@:2}"
)

# refused TEXT FILTER ARGUMENT...
refused() {
    fails 1 "$1" within 500 chromdom "${@:2}" -t 2 -o result && [ ! -e result ]
}

# overwrite FILE OFFSET BYTES
overwrite() {
    printf %b "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

@test "every filter runs in 1 GB of address space, on many threads too" {
    check() {
        [ "$input" = none ] || call+=("$input")
        within 1000 "${call[@]}" -t 2 -o few && within 1000 "${call[@]}" -t 200 -o many && cmp few many
    }
    for_each_filter check
}

@test "running out of memory is an error that leaves no output" {
    chromdom simulate -q --model model.json -n 2000000 -o many.crs
    fails 1 "out of memory" within 60 chromdom cluster -t 1 -k 2 --sample 2000000 many.crs -o result
    [ ! -e result ]
}

@test "tables past the limits are refused" {
    seq -f 'c%.0f' 16385 | paste -s >wide.tsv
    seq 16385 | paste -s >>wide.tsv
    refused "16384 columns" import wide.tsv
    cut -f 2- wide.tsv | within 500 chromdom import -q -o widest.crs
    table long.tsv "a $(printf 'b%.0s' {0..1024})" '1 2'
    refused "1024 bytes" import long.tsv
    table far.tsv 'chrom start end a' 'chr1 0 1099511627777 1'
    refused "2^40" import far.tsv
    { printf 'sample\ta\n'; seq -f $'s%.0f\t1' 100001; } >samples.tsv
    refused "100000 samples" import samples.tsv
    refused "longer than 64 MB" import <(tr '\0' a </dev/zero)
}

@test "too many states are refused" {
    fails 2 "1024" chromdom train -k 1025 genes.crs
    sed 's/"states": 2/"states": 2000000000/' model.json >huge.json
    refused "1024" decode --model huge.json genes.crs
    table model_9.txt '2000000000 2 E 0 1'
    refused "1024" simulate -n 1 --model model_9.txt
    table A_segments.bed 'chr1 0 200 E2000000000'
    refused "1024" import --format chromhmm A_segments.bed
}

@test "a small model that claims many states and columns is refused" {
    jq '.states = 1024 | .initial = [range(1024) | 1 / 1024] | .transition = [range(1024) | []]' model.json >a.json
    refused "transition" simulate -n 1 --model a.json
    jq '.emissions[0] += {columns: [range(16000) | "c\(.)"], options: {covariance: "full"}}' model.json >b.json
    refused "b.json" simulate -n 1 --model b.json
    jq '.emissions[0] += {plugin: "gaussian-mixture", options: {components: "2000000000"}}' model.json >c.json
    refused "components" simulate -n 1 --model c.json
}

@test "a small stream that claims a huge header or block is refused" {
    block=$((16 + 8 + $(od -An -tu4 -j20 -N4 genes.crs) + 8))
    for at in 20 $((block + 4)); do
        cp genes.crs huge.crs
        overwrite huge.crs $at '\xff\xff\xff\x1f'
        refused "cut short" view huge.crs
        overwrite huge.crs $at '\xff\xff\xff\xff'
        refused "impossible size" view huge.crs
    done
}

@test "a small BAM or bigWig that claims huge sizes is refused" {
    need_program bgzip
    printf 'BAM\1\xff\xff\xff\x7f' | bgzip >text.bam
    printf 'BAM\1\0\0\0\0\xff\xff\xff\x7f' | bgzip >names.bam
    printf 'BAM\1\0\0\0\0\1\0\0\0\2\0\0\0c\0\xff\0\0\0\xff\xff\xff\x7f%040d' 0 | bgzip >record.bam
    chromdom view --format bigwig bins.crs -o names.bw
    overwrite names.bw $(($(od -An -tu8 -j8 -N8 names.bw) + 16)) '\xff\xff\xff\xff'
    for file in text.bam names.bam record.bam names.bw; do refused "$file" bin $file; done
}

@test "a small file that would make billions of bins is refused" {
    table far.bed 'chr1 1000000000000 1000000000050 r 60 +'
    table far.sizes 'chr1 1000000000000'
    table past.sizes 'chr1 1099511627777'
    refused "bins" bin far.bed
    refused "bins" bin --sizes far.sizes reads.bed
    refused "past.sizes" bin --sizes past.sizes reads.bed
}
