#!/usr/bin/env bats
# What every filter does when something around it goes wrong.
# for_each_filter calls the checks, and sets filter, input and call for them.
# shellcheck disable=SC2030,SC2031,SC2154,SC2317
load helpers
load every_filter

setup_file() {
    make_shared_inputs
}

before_test() {
    copy_shared_inputs
    mkdir out
    echo older >out/result
    export TMPDIR=$PWD/out
}

# The older result is as it was, and nothing lies beside it.
intact() {
    same "$(ls -A out) $(<out/result)" "result older"
}

# with_file_limit KIB COMMAND...
with_file_limit() (
    ulimit -f "$1" && "${@:2}"
)

# waiting PID NAME: returns once the process has become that filter, and is blocked.
waiting() {
    local name state
    for _ in {1..3000}; do
        read -r _ name state _ <"/proc/$1/stat"
        [[ $name != "(${2:0:15})" || $state != S ]] || return 0
        sleep 0.01
    done
    return 1
}

# interrupt SIGNAL INPUT chromdom FILTER ARGUMENT...: gives the filter all of INPUT but its end, then
# the signal, which it must die of.
interrupt() {
    local feed pid code=0
    [ -p pipe ] || mkfifo pipe
    exec {feed}<>pipe
    head -c -9 "$2" | head -c 60000 >&$feed
    env --default-signal "$WATCH_PROGRAM" "${@:4}" - <pipe {feed}>&- 3>&- &
    pid=$!
    waiting $pid "$4"
    kill -s "$1" $pid
    exec {feed}>&-
    wait $pid 2>/dev/null || code=$?
    same "$(kill -l $code)" "$1"
}

@test "the table of calls has every filter, and so has the front command's help" {
    filters=$(basename -s .c "$SOURCE"/filters/*.c | grep -vx chromdom | sort)
    same "$(awk 'NF { print $1 }' <<<"$CALLS" | sort)" "$filters"
    same "$(chromdom --help | awk '/^  [a-z]/ && $1 != "chromdom" { print $1 }' | sort)" "$filters"
}

@test "a stream cut in its header, in a block or before its closing record is an error" {
    check() {
        for bytes in 0 100 -100 -32; do
            head -c "$bytes" "$input" >cut.crs
            fails 1 "earlier stage" "${call[@]}" cut.crs -o out/result && intact || return
        done
    }
    for_each_filter check '*.crs'
}

@test "a flipped bit in the header, a block or the closing record is an error" {
    for file in genes bins decoded states study; do
        size=$(stat -c %s $file.crs)
        for place in 1:40 2:$((size - 60)) 3:$((size - 1)); do
            at=${place#*:}
            cp $file.crs "${place%:*}-$file.crs"
            printf %b "\\0$(printf %o $(($(od -An -tu1 -j "$at" -N1 $file.crs) ^ 4)))" |
                dd of="${place%:*}-$file.crs" bs=1 seek="$at" conv=notrunc status=none
        done
    done
    check() {
        for file in [123]-"$input"; do
            fails 1 "$file: the stream is damaged" "${call[@]}" "$file" -o out/result && intact || return
        done
    }
    for_each_filter check '*.crs'
}

@test "a second stream that is cut is an error too" {
    for file in genes bins decoded; do head -c -32 $file.crs >cut-$file.crs; done
    for words in 'cat cut-genes.crs genes.crs' 'cat --stack a=genes.crs b=cut-genes.crs' \
        'compare cut-decoded.crs decoded.crs' 'nb-normalize --reference cut-bins.crs bins.crs' \
        'evaluate --signal cut-bins.crs states.crs' 'quantile-normalize --reference cut-genes.crs genes.crs'; do
        read -ra call <<<"$words"
        fails 1 "cut short" chromdom "${call[@]}" -o out/result
    done
    fails 1 "cut short" chromdom decode --model <(cat cut-decoded.crs) genes.crs -o out/result
    intact
}

@test "a killed stage fails every later one" {
    stages() {
        set +o pipefail
        interrupt KILL genes.crs chromdom select -q | chromdom scale --asinh | chromdom train -k 2 |
            chromdom decode | chromdom lrt | chromdom segment | chromdom view -o out/result ||
            echo "${PIPESTATUS[*]}"
    }
    same "$(stages_may_exit 1 stages 2>/dev/null)" "0 1 1 1 1 1 1"
    intact
}

@test "a missing input, or a folder as input, is an error that names it" {
    mkdir folder
    check() {
        fails 1 absent "${call[@]}" absent -o out/result &&
            fails 1 folder "${call[@]}" folder -o out/result && intact
    }
    for_each_filter check '*.*'
}

@test "a full disk is an error, and an older output stays" {
    to_full_disk() { "$@" >/dev/full; }
    check() {
        [ "$input" = none ] || call+=("$input")
        fails 1 "No space left" to_full_disk "${call[@]}" &&
            fails 1 "cannot write out/result" with_file_limit 0 "${call[@]}" -o out/result &&
            fails 1 "cannot write absent/result" "${call[@]}" -o absent/result && intact
    }
    for_each_filter check
    fails 1 "cannot write out/result" with_file_limit 0 chromdom train -k 2 --save out/result genes.crs
    intact
}

@test "a temporary file that cannot be written is an error" {
    chromdom simulate --model model.json -n 400000 -o many.crs
    fails 1 "temporary file" with_file_limit 100 chromdom train -k 2 --memory 1M many.crs
    intact
}

@test "a signal leaves no partial or temporary file, and an older output stays" {
    check() {
        for signal in TERM INT KILL; do
            interrupt "$signal" "$input" "${call[@]}" -o out/result && intact || return
        done
    }
    for_each_filter check '*.*'
}

# Two samples, of which the second makes the larger file.
two_samples() {
    chromdom select -q --where 'start<2000' bins.crs -o few.crs
    chromdom cat -q first=few.crs second=bins.crs -o two.crs
}

@test "a folder of outputs is written whole or not at all" {
    two_samples
    for format in bed bedgraph bigwig chromhmm; do
        fails 1 "cannot write" with_file_limit 1 chromdom view --format $format two.crs -o out/new/
        intact
        chromdom view --format $format two.crs -o $format/
        for file in "$format"/*; do echo older >"$file"; done
        before=$(ls -A $format)
        fails 1 "cannot write" with_file_limit 1 chromdom view --format $format two.crs -o $format/
        same "$(ls -A $format)" "$before"
        same "$(sort -u "$format"/*)" older
    done
}

@test "a signal between the files of a folder leaves none of them" {
    two_samples
    mkdir tracks
    mkfifo tracks/second.bed # opening it blocks
    for signal in TERM KILL; do
        "$WATCH_PROGRAM" view -t 1 --format bed two.crs -o tracks 3>&- &
        waiting $! view
        kill -s $signal $!
        exits $((128 + $(kill -l $signal))) wait $!
        same "$(ls -A tracks)" second.bed
    done
}

@test "a folder can have more files than may be open at once" {
    printf 'contig%d\t400\n' {1..300} >contigs.sizes
    printf 'contig1\t0\t50\tr\t60\t+\n' | chromdom bin -q --sizes contigs.sizes a=- -o contigs.crs
    (ulimit -n 200 && chromdom view --format chromhmm contigs.crs -o tables)
    same "$(find tables -type f | wc -l) $(find tables -name '*_signal.txt' | wc -l)" "300 300"
}

@test "a reader that has gone ends a filter quietly, even if SIGPIPE was ignored" {
    mkfifo pipe
    # shellcheck disable=SC2094 # a pipe, opened at both ends
    exec {reader}<>pipe {writer}>pipe {reader}<&-
    check() {
        local said code=0
        [ "$input" = none ] || call+=("$input")
        said=$(env --ignore-signal=PIPE "${call[@]}" 2>&1 >&"$writer") || code=$?
        same "$code $said" "141 "
    }
    for_each_filter check
}

@test "head ends a whole pipe quietly" {
    { chromdom simulate -q --model model.json -n 1000000000 | chromdom scale -q --asinh |
        chromdom view | head -2 >first || true; } 2>said
    same "$(wc -l <first) $(<said)" "2 "
}

@test "a stream may replace the stream that it is made from, and nothing else replaces an input" {
    check() {
        cp "$input" kept && "${call[@]}" "$input" -o expected || return
        if [[ $input = *.crs && $filter != nb-normalize ]] && cmp -s -n 8 "$input" expected; then
            "${call[@]}" "$input" -o "$input" && cmp "$input" expected && mv kept "$input"
        else
            fails 2 "is an input" "${call[@]}" "$input" -o "./$input" && cmp "$input" kept
        fi
    }
    for_each_filter check '*.*'
    before=$(cksum ./*.*)
    # shellcheck disable=SC2094 # that is the mistake
    fails 2 "is an input" chromdom describe -o decoded.crs <decoded.crs
    fails 2 "is an input" chromdom train -k 2 --save genes.crs genes.crs
    fails 2 "is an input" chromdom decode --model model.json genes.crs -o model.json
    fails 2 "is an input" chromdom tss-window --genes genes.bed bins.crs -o genes.bed
    fails 2 "is an input" chromdom join extra.csv genes.crs -o extra.csv
    same "$(cksum ./*.*)" "$before"
    chromdom train -q --init model.json --save model.json genes.crs -o genes.crs
    jq -e .converged model.json
}

@test "an output keeps its permissions, and a link to it stays a link" {
    chmod 640 out/result
    ln -s out/result link
    chromdom view genes.crs -o link
    same "$(stat -c %a out/result) $(readlink link) $(wc -l <out/result)" "640 out/result 201"
}
