#!/usr/bin/env bats
# Where outputs may go, and how they get there.
# for_each_filter calls the checks, and sets filter, input and call for them. Reading and writing one
# file in a command is the mistake that these tests make on purpose.
# shellcheck disable=SC2030,SC2031,SC2094,SC2154,SC2317
load helpers
load every_filter

setup_file() {
    make_shared_inputs
}

before_test() {
    copy_shared_inputs
}

ENDLESS=(-q -k 2 -e gaussian:a --restarts 1 --tolerance 0 --max-iter 1e9)

# refused FILE COMMAND...: the command is refused for its output, and FILE stays as it was.
refused() {
    local before
    before=$(cksum <"$1")
    fails 2 "is an input" "${@:2}" && same "$(cksum <"$1")" "$before"
}

# unprivileged COMMAND...: permissions hold for the command, even if the tests run as root.
unprivileged() {
    if ((EUID)); then "$@"; else setpriv --bounding-set=-all --inh-caps=-all "$@"; fi
}

need_root() {
    ((EUID == 0)) || skip "only root can make files of other users"
}

# Opens the descriptor $closed on a pipe whose reader has gone.
open_closed_pipe() {
    mkfifo pipe
    exec {reader}<>pipe {closed}>pipe {reader}<&-
}

# file_options FILTER: the options that may name a file. They are all those whose value is neither
# a choice nor known to be something else, so a new kind of value must be guarded or listed here.
file_options() {
    chromdom "$1" --help | awk '
        /^  (-[a-z],|   ) --[a-z0-9-]+ [^ ]/ {
            $0 = substr($0, 9)
            if ($1 == "output" || $2 !~ /[A-Z]/) next
            if ($2 ~ /^(N|X|P|Q|SD|KAPPA|SHARE|SIZE|BASES|N\|A-B|D\|auto|CHROM:START-END)$/) next
            if ($2 ~ /^(COLS?|COLS=REGION|COL\[,COL\]|\[SAMPLE=\]COL|CONDITION|FIRST,SECOND|FROM,TO|COLS\|none|LIST|NAME|TEXT|TYPES)$/) next
            print $1
        }'
}

@test "-o cannot name the file of any option of any filter" {
    echo precious >file
    check() {
        local option options said
        options=$(file_options "$filter") || return
        for option in $options; do
            echo "$filter --$option" >>walked
            said="is an input"
            [[ $option != @(save|checkpoint) ]] || said="cannot both go"
            fails 2 "$said" "${call[@]}" "$input" "--$option" ./file -o file || return
            same "$(<file)" precious || return
        done
    }
    for_each_filter check
    for known in 'enrich --set' 'bin --control' 'train --emission' 'lrt --plugin' 'decode --labels'; do
        grep -qx "$known" walked
    done
}

@test "every value of a repeated option is guarded" {
    printf 'G%d\n' {1..20} >first.txt
    printf 'G%d\n' {21..40} >second.txt
    for file in first.txt second.txt; do
        refused $file chromdom enrich --set first.txt --set second.txt decoded.crs -o $file
    done
}

@test "NAME=FILE is guarded, and so is a file with = in its name" {
    refused genes.bed chromdom enrich --bed genes=genes.bed decoded.crs -o genes.bed
    cp reads.bed control.bed
    refused control.bed chromdom bin --list a=reads.bed --control a=control.bed -o control.bed
    cp genes.bed x=y.bed
    refused x=y.bed chromdom enrich --bed x=y.bed decoded.crs -o x=y.bed
    echo older >y.bed
    chromdom enrich -q --bed x=y.bed decoded.crs -o y.bed
    chromdom cat -q one=genes.crs -o expected.crs
    chromdom cat -q one=genes.crs -o genes.crs
    cmp genes.crs expected.crs
}

@test "the files of an input folder are guarded, and other outputs may go there" {
    mkdir beds
    ln -s ../genes.bed beds/linked.bed
    cp genes.bed beds/own.bed
    refused beds/own.bed chromdom enrich --bed beds decoded.crs -o beds/own.bed
    refused genes.bed chromdom enrich --bed beds/ decoded.crs -o genes.bed

    chromdom view --format chromhmm bins.crs -o tables
    refused tables/sample_chr1_signal.txt chromdom import tables -o tables/sample_chr1_signal.txt
    chromdom import -q tables >tables/bins.crs
    chromdom import -q tables -o tables/bins.crs
}

@test "a plugin's file is guarded, and a plugin's name or a keyword is no file" {
    cp "$BUILD/libexec/chromdom/emissions/gaussian.so" mine.so
    refused mine.so chromdom train -k 2 -e mine.so:a,b:covariance=full genes.crs -o mine.so
    refused mine.so chromdom train -k 2 -e ./mine.so:a genes.crs --save mine.so
    refused mine.so chromdom plugins ./mine.so:covariance=full -o mine.so
    touch gaussian random
    chromdom train -q -k 2 -e gaussian:a genes.crs -o gaussian
    chromdom train -q -k 2 --init random genes.crs -o random
    chromdom plugins gaussian -o gaussian
}

@test "the files that a sheet lists are guarded" {
    mkdir study
    cp reads.bed study/other.bed
    printf 'sample,mark,file\nA,a,../reads.bed\nB,a,other.bed\n' >study/sheet.csv
    refused reads.bed chromdom bin --sheet study/sheet.csv -o reads.bed
    refused study/other.bed chromdom bin --sheet study/sheet.csv --list -o study/other.bed
    refused study/other.bed chromdom bin --sheet study/sheet.csv --sample A -o study/other.bed
}

@test "an input is known through links, as standard input, and as standard output" {
    ln terms.gmt hard
    ln -s terms.gmt soft
    for name in hard soft; do
        refused terms.gmt chromdom enrich --terms terms.gmt decoded.crs -o $name
        refused terms.gmt chromdom enrich --terms $name decoded.crs -o terms.gmt
    done
    refused decoded.crs chromdom decode --model - genes.crs -o decoded.crs <decoded.crs
    refused genes.tsv chromdom import -o genes.tsv <genes.tsv
    appended() { "$@" >>genes.crs; }
    refused genes.crs appended chromdom select genes.crs
    refused genes.crs appended chromdom select genes.crs -o /dev/stdout
}

@test "a stream may not replace one whose records it does not pass on" {
    refused other.crs chromdom join -c state other.crs genes.crs -o other.crs
    refused other.crs chromdom compare --stream decoded.crs other.crs -o other.crs
    chromdom compare -q --stream decoded.crs other.crs -o decoded.crs
}

@test "where options choose between a table and a stream, only the stream may replace the input" {
    refused decoded.crs chromdom segment --table states decoded.crs -o decoded.crs
    refused bins.crs chromdom nb-normalize --reference genes.crs --table fit bins.crs -o bins.crs
    cp bins.crs reference.crs
    chromdom nb-normalize -q --reference reference.crs bins.crs -o bins.crs
    chromdom cluster -q -k 2 genes.crs -o genes.crs
}

@test "a saved model may replace the model that it starts from, and no other input" {
    printf '1\tlow\n2\thigh\n' >labels.txt
    for option in --save --checkpoint; do
        refused labels.txt chromdom train -k 2 --labels labels.txt genes.crs $option labels.txt
        refused other.crs chromdom train --init other.crs genes.crs $option other.crs
        chromdom train -q --init model.json genes.crs $option model.json >/dev/null
    done
    refused model.json chromdom train --init model.json genes.crs -o model.json
}

@test "two outputs cannot be one file, but may share a device" {
    mkdir folder
    ln -s new link
    for name in ./new folder/../new link; do
        fails 2 "cannot both go" chromdom train -k 2 genes.crs --save "$name" -o new
        fails 2 "cannot both go" chromdom train -k 2 genes.crs -o new --checkpoint "$name"
    done
    [ ! -e new ]
    fails 2 "cannot both go" chromdom train -k 2 genes.crs --save /dev/stdout
    redirected() { "$@" >new; }
    fails 2 "cannot both go" redirected chromdom train -k 2 genes.crs --save new
    chromdom train -q -k 2 genes.crs --save /dev/null -o /dev/null
    chromdom train -q -k 2 genes.crs --save folder/same -o same
}

@test "a saved model may replace its own checkpoint" {
    chromdom train -q -k 2 genes.crs --save both.json --checkpoint both.json -o trained.crs
    chromdom view --format model trained.crs | cmp - both.json
}

@test "a file of an output folder cannot replace an input" {
    mkdir tracks
    cp genes.crs tracks/sample.bed
    refused tracks/sample.bed chromdom view --format bed tracks/sample.bed -o tracks
}

@test "every filter tests -o before it looks for its input" {
    mkdir folder locked
    echo older >protected
    chmod a-w locked protected
    check() {
        call+=(absent)
        fails 1 "cannot write no/x: No such file" "${call[@]}" -o no/x &&
            fails 1 "cannot write folder: Is a directory" "${call[@]}" -o folder &&
            fails 1 "cannot write locked/x: Permission denied" unprivileged "${call[@]}" -o locked/x &&
            fails 1 "cannot write protected: Permission denied" unprivileged "${call[@]}" -o protected
    }
    for_each_filter check
}

@test "other names that cannot be written are found as early" {
    ln -s loop loop
    ln -s no/x astray
    for name in '' new/ genes.crs/x loop astray "$(printf 'x%.0s' {1..300})" /dev/fd/77 /dev/stdin; do
        fails 1 "cannot write $name: " chromdom select absent -o "$name" </dev/null
        fails 1 "cannot write $name: " chromdom train -k 2 absent --checkpoint "$name" </dev/null
    done
}

@test "view tests a folder where the format takes one" {
    mkdir locked
    chmod a-w locked
    fails 1 "cannot write genes.tsv: Not a directory" chromdom view --format chromhmm absent -o genes.tsv
    fails 1 "cannot write locked: Permission" unprivileged chromdom view --format bed absent -o locked
    fails 1 "cannot write locked/a/b/: Permission" unprivileged chromdom view --format bigwig absent -o locked/a/b/
    fails 1 "cannot write new/: Is a directory" chromdom view --format model absent -o new/
    chromdom view --format bed genes.crs -o a/../b/c.gz/
    same "$(wc -l <a/../b/c.gz/sample.bed)" 200
}

@test "another user's file in a shared folder is found as early" {
    need_root
    mkdir -m 1777 shared
    install -m 666 genes.tsv shared/theirs
    as_nobody() { env -C shared setpriv --reuid 65534 --regid 65534 --clear-groups "$WATCH_PROGRAM" "$@"; }
    as_nobody --version || skip "other users cannot run this build"
    fails 1 "cannot write theirs: Operation not permitted" as_nobody select absent -o theirs
}

@test "the test of an output leaves no trace, and neither does a folder that fails" {
    mkdir out
    echo older >out/result
    before=$(ls -A out && stat -c '%i %y %z' out/result)
    fails 1 absent chromdom select absent -o out/result
    fails 1 absent chromdom train -k 2 absent -o out/new --save out/model --checkpoint out/result
    fails 1 absent chromdom view --format chromhmm absent -o out/a/b
    with_no_room() { bash -c 'ulimit -f 0 && "$@"' - "$@"; }
    fails 1 "cannot write" with_no_room chromdom view --format chromhmm bins.crs -o out/a/b
    same "$(ls -A out && stat -c '%i %y %z' out/result)" "$before"
}

@test "a named pipe is opened once" {
    mkfifo stream model
    cat stream >stream.crs 3>&- &
    cat model >saved.json 3>&- &
    timeout 60 chromdom train -q -k 2 genes.crs -o stream --save model
    wait
    chromdom view --format model stream.crs | cmp - saved.json
}

@test "a mistake in the last stage's -o ends a fit that would never end" {
    pipe() {
        timeout 60 chromdom train "${ENDLESS[@]}" genes.crs | chromdom decode | chromdom view -o no/such/x ||
            echo "${PIPESTATUS[*]}"
    }
    same "$(allow_once 1 pipe 2>said)" "141 141 1"
    same "$(<said)" "chromdom view: error: cannot write no/such/x: No such file or directory"
}

@test "a filter that waits for input stops quietly when its reader has gone" {
    open_closed_pipe
    mkfifo silent
    exec {silent}<>silent
    check() {
        local said code=0
        said=$(timeout 60 env --ignore-signal=PIPE "${call[@]}" - <&"$silent" 2>&1 >&"$closed") || code=$?
        same "$code $said" "141 "
    }
    for_each_filter check '*.*'
    exits 141 timeout 60 chromdom train "${ENDLESS[@]}" genes.crs -o "/dev/fd/$closed"
}

@test "the reader of a named pipe is watched too" {
    mkfifo pipe silent
    exec {silent}<>silent
    head -c -9 genes.crs >&"$silent"
    head -c 1 pipe >/dev/null 3>&- &
    exits 141 timeout 60 chromdom select -q -o pipe <&"$silent"
}

# late COMMAND...: the command, with a stream that comes long after a closed pipe has been noticed.
late() {
    { sleep 1 && cat genes.crs; } | "$@"
}

@test "a model is still saved, and a file still written, after the reader has gone" {
    chromdom train -q -k 2 --save expected.json <genes.crs >/dev/null
    open_closed_pipe
    for option in --save --checkpoint; do
        exits 141 late chromdom train -q -k 2 $option "saved$option" >&"$closed"
        cmp "saved$option" expected.json
    done
    late chromdom view -o genes.txt >&"$closed"
    same "$(wc -l <genes.txt)" 201
}

@test "a reader may leave once it has everything, before the filter knows that to be so" {
    # 8,192 lines of 8 bytes are one whole buffer, so none waits for the end of the stream.
    { echo x && seq 1000000 1008191; } | chromdom import -q -o lines.crs
    { head -c -9 lines.crs && sleep 1 && tail -c 9 lines.crs; } |
        chromdom view --no-header -c x | head -n 8192 >lines
    seq 1000000 1008191 | cmp - lines
}

@test "a replaced file keeps its owner, group and mode" {
    need_root
    install -o 4321 -g 1234 -m 664 genes.tsv result
    chromdom view genes.crs -o result
    same "$(stat -c '%u %g %a' result)" "4321 1234 664"
    setpriv --groups 1234 --bounding-set=-all --inh-caps=-all chromdom view genes.crs -o result
    same "$(stat -c '%u %g %a' result)" "0 1234 664"
    # Someone outside the group cannot keep it, and must not hand its rights to another.
    unprivileged chromdom view genes.crs -o result
    same "$(stat -c '%u %g %a' result)" "0 0 644"
}

@test "links are followed to a file or folder that does not exist yet" {
    mkdir a b
    ln -s ../b/second a/first
    ln -s third b/second
    ln -s "$PWD/b/table" b/third
    chromdom view genes.crs -o a/first
    same "$(find a b -type l | wc -l) $(wc -l <b/table)" "3 201"
    ln -s ../b/tracks a/folder
    chromdom view --format bed genes.crs -o a/folder/
    same "$(readlink a/folder) $(wc -l <b/tracks/sample.bed)" "../b/tracks 200"
}

@test "an open descriptor is appended to, by any of its names" {
    ln -s /dev/stderr link
    { echo before && chromdom view genes.crs && echo after; } >expected
    for name in /dev/stdout /dev/stderr /dev/fd/5 /proc/self/fd/5 /dev/../dev/fd/5 link "/proc/$BASHPID/fd/5"; do
        echo before >log
        { chromdom view genes.crs -o "$name" && echo after; } >>log 2>&1 5>&1
        cmp log expected
    done
    { echo before && chromdom view genes.crs -o /dev/fd/5 && echo after; } >log 5>&1
    cmp log expected
}

@test "every filter compresses text by its name, and refuses such a name for a stream" {
    check() {
        [ "$input" = none ] || call+=("$input")
        "${call[@]}" -o plain || return
        if cmp -s -n 8 plain genes.crs; then
            fails 2 "own compression" "${call[@]}" -o stream.crs.gz && [ ! -e stream.crs.gz ]
        else
            "${call[@]}" -o text.gz && gzip -dc text.gz | cmp - plain
        fi
    }
    for_each_filter check
}

@test "names that would be untrue are refused before any reading" {
    fails 2 "own compression" chromdom train -k 2 absent -o x.crs.zst
    fails 2 "own compression" chromdom view --format bigwig absent -o x.bw.gz
    for name in x.tsv.xz x.tsv.bz2 x.zip; do
        fails 2 "only as .gz, .bgz or .zst" chromdom view absent -o $name
    done
}

@test "compressed text is the same at any number of threads, and other programs read it" {
    need_program tabix
    need_program zstd
    chromdom simulate -q --model model.json -n 100000 --width 200 -o many.crs
    chromdom view --format bedgraph -c a many.crs -o plain
    ln -s linked.gz link
    for name in x.gz x.bgz X.GZ link; do
        chromdom view --format bedgraph -c a -t 3 many.crs -o $name
        gzip -dc <$name | cmp - plain
    done
    chromdom view --format bedgraph -c a -t 1 many.crs -o single.gz
    cmp single.gz x.gz
    cmp <(tail -c 28 x.gz) <(bgzip </dev/null)
    tabix -p bed x.gz
    same "$(tabix x.gz "$(head -1 plain | cut -f1):15000001-15000400")" "$(sed -n 75001,75002p plain)"
    chromdom view --format bedgraph -c a many.crs -o x.zst
    zstd -dc x.zst | cmp - plain
}

@test "chromdom reads back the compressed text that it writes" {
    chromdom train -q -k 2 genes.crs --save plain.json | chromdom decode -q | chromdom view -o states.tsv
    chromdom view --format bedgraph bins.crs | chromdom bin -q --sizes genome.sizes a=- | chromdom view -o bins.tsv
    for ending in gz bgz zst; do
        chromdom train -q -k 2 genes.crs --save model.json.$ending >/dev/null
        exits 1 cmp -s model.json.$ending plain.json
        chromdom decode -q --model model.json.$ending genes.crs | chromdom view | cmp - states.tsv
        chromdom view genes.crs -o genes.tsv.$ending
        chromdom import -q genes.tsv.$ending | chromdom view | cmp - <(chromdom view genes.crs)
        chromdom view --format bedgraph bins.crs -o a.bedgraph.$ending
        chromdom bin -q --sizes genome.sizes a.bedgraph.$ending | chromdom view | cmp - bins.tsv
        chromdom describe -q decoded.crs -o summary.tsv.$ending
        chromdom report -q decoded.crs summary.tsv.$ending -o page.html
    done
}

@test "no text at all makes a sound compressed file" {
    need_program zstd
    chromdom select -q --where 'a>100' genes.crs -o none.crs
    chromdom view --format bed none.crs -o none.gz
    chromdom view --format bed none.crs -o none.zst
    same "$(gzip -dc none.gz)$(zstd -dc none.zst)" ""
}

@test "compressed text is written whole or not at all" {
    chromdom simulate -q --model model.json -n 50000 -o many.crs
    head -c -9 many.crs >cut.crs
    with_room() { bash -c 'ulimit -f "$0" && "$@"' "$@"; }
    for ending in gz zst; do
        chromdom view many.crs -o whole.$ending
        mkdir $ending
        echo older >$ending/x.$ending
        for kib in 0 100 $((($(stat -c %s whole.$ending) - 1) / 1024)); do
            fails 1 "x.$ending: File too large" with_room "$kib" chromdom view many.crs -o $ending/x.$ending
        done
        fails 1 "cut short" chromdom view cut.crs -o $ending/x.$ending
        same "$(ls -A $ending) $(<$ending/x.$ending)" "x.$ending older"

        # A pipe cannot take back what it was given, but it does not get the end marker.
        mkfifo pipe.$ending
        cat pipe.$ending >part.$ending 3>&- &
        fails 1 "cut short" chromdom view cut.crs -o pipe.$ending
        wait $!
        fails 1 "cut short" chromdom import part.$ending
    done
}
