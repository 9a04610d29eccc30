#!/usr/bin/env bats
# The defaults for peaks and tracks, and data of the wrong kind. All data here is simulated.
load helpers
load bin_helpers

# Blocks of 50 bins go through three true states: nothing, mark a, and mark b.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    printf 'chr1\t600000\n' >sizes
    awk -v OFS='\t' 'function reads(mean,   n, left) {
            for (left = rand(); left > exp(-mean); left *= rand()) n++
            return n + 0
        }
        BEGIN {
            srand(5)
            print "chrom", "start", "end", "a", "b" >"counts.tsv"
            for (i = 0; i < 3000; i++) {
                state = int(i / 50) % 6
                state = state == 2 ? 1 : state == 4 ? 2 : 0
                a = reads(state == 1 ? 9 : 0.7)
                b = reads(state == 2 ? 6 : 0.7)
                print state >"truth"
                print "chr1", 200 * i, 200 * i + 200, a, b >"counts.tsv"
                print "chr1", 200 * i, 200 * i + 200, a / 0.7 >"a.bedGraph"
                print "chr1", 200 * i, 200 * i + 200, b / 0.7 >"b.bedGraph"
                if (state && i % 50 == 0) print "chr1", 200 * i + 170, 200 * i + 9833 >(state == 1 ? "a.bed" : "b.bed")
            }
        }'
    chromdom import -q counts.tsv -o counts.crs
    chromdom binarize -q counts.crs -o calls.crs
    chromdom bin -q --sizes sizes a.bedGraph b.bedGraph -o tracks.crs
    chromdom bin -q --sizes sizes --format peaks a.bed b.bed -o peaks.crs
    chromdom scale -q --z tracks.crs -o scores.crs
    chromdom train -q -k 3 -e negbin --save counts.json counts.crs -o trained.crs
    for kind in calls tracks scores; do chromdom train -q -k 3 --save $kind.json $kind.crs -o trained.crs; done
}

before_test() {
    cp "$BATS_FILE_TMPDIR"/{*.crs,*.json,truth,sizes} .
}

states() {
    chromdom view | column_of state
}

# wrong_bins <STATES: those whose state mostly stands for another true state.
wrong_bins() {
    paste - truth | awk '{ if (++both[$0] > most[$1]) most[$1] = both[$0] }
        END { for (state in most) right += most[state]; print NR - right }'
}

families() {
    chromdom train -q -k 2 --max-iter 1 "$@" | chromdom view --format header | jq -r '[.model.emissions[].plugin] | join(" ")'
}

reimported() {
    chromdom view "$1" | chromdom import -q
}

@test "peaks are modelled as their calls, also from a table and under a stored model of calls" {
    chromdom binarize -q peaks.crs | chromdom train -q -k 3 | chromdom decode -q | states >expected
    same "$(wrong_bins <expected)" 0
    same "$(chromdom train -k 3 peaks.crs 2>said | chromdom decode -q | states)" "$(cat expected)"
    exits 1 grep floor said
    same "$(reimported peaks.crs | chromdom train -q -k 3 | chromdom decode -q | states)" "$(cat expected)"
    same "$(chromdom decode -q --model calls.json peaks.crs | states | wrong_bins)" 0
}

@test "tracks get a model that finds the true states, and rests on no floor" {
    same "$(jq -c '[.emissions[].plugin, .on_floor]' tracks.json)" '["track",false]'
    between "$(chromdom decode -q --model tracks.json tracks.crs | states | wrong_bins)" 0 15
    same "$(reimported tracks.crs | families)" track
    # The true means of mark a are 1 and 9 / 0.7; a typical value lies a little lower.
    between "$(jq '.means.a | max' tracks.json)" 11.5 13.5
}

@test "a track's scale, and a chromosome that it leaves empty, change no state" {
    chromdom decode -q --model tracks.json tracks.crs | states >expected
    chromdom scale -q -c a --multiply 64 tracks.crs | chromdom scale -q -c b --multiply 0.03125 -o other.crs
    same "$(chromdom decode -q --model tracks.json other.crs | states)" "$(cat expected)"
    chromdom cat -q x=tracks.crs y=other.crs | chromdom train -q -k 3 | chromdom decode -q | states >both
    same "$(head -3000 both)" "$(tail -3000 both)"
    chromdom decode -q --model tracks.json other.crs | chromdom decode --model tracks.json 2>said | states >again
    same "$(cat again said)" "$(cat expected)"
    between "$(tail -3000 both | wrong_bins)" 0 15
    rows 'chr2 2000000' >>sizes
    chromdom bin -q --sizes sizes "$BATS_FILE_TMPDIR"/[ab].bedGraph -o padded.crs
    same "$(chromdom decode -q --model tracks.json padded.crs | states | head -3000)" "$(cat expected)"
}

@test "the density of a track is the formula's, with and without a missing value" {
    rows 'x y' '0 6' '1.5 NA' 'NA 0.25' | chromdom import -q -o rows.crs
    jq '{format, version, states: 1, initial: [1], transition: [[1]], emissions: [{plugin: "track", columns: ["x", "y"],
        parameters: {location: [[1, 0.5]], covariance: [[2, 0.6], [0.6, 1]], level: [3, 2], library_size: [0, 0]}}]}' \
        tracks.json >hand.json
    expected=$(awk 'function t(x, m) { return (x / m + 0.01) ^ (2 / 3) - 0.01 ^ (2 / 3) }
        function slope(x, m) { return log(2 / 3 / m * (x / m + 0.01) ^ (-1 / 3)) }
        function normal(d, v) { return -(log(8 * atan2(1, 1) * v) + d * d / v) / 2 }
        BEGIN { printf "%.12f", normal(-1, 2) + normal(t(6, 2) - 0.5 + 0.3, 1 - 0.18) + slope(0, 3) + slope(6, 2) + \
            normal(t(1.5, 3) - 1, 2) + slope(1.5, 3) + normal(t(0.25, 2) - 0.5, 1) + slope(0.25, 2) }')
    chromdom train -q --init hand.json --max-iter 0 --save scored.json rows.crs -o out
    near "$(jq .log_likelihood scored.json)" "$expected" 1e-9
}

@test "z-scores, logarithms, methylation and genes keep the Gaussian" {
    same "$(families scores.crs)" gaussian
    same "$(chromdom scale -q --log1p tracks.crs | families)" gaussian
    same "$(chromdom view tracks.crs | cut -f 4,5 | chromdom import -q | families)" gaussian
    awk -v OFS='\t' '{ $4 = 0.93 - $4 / 50; print }' "$BATS_FILE_TMPDIR/a.bedGraph" >methylation.bedGraph
    same "$(chromdom bin -q methylation.bedGraph | families)" gaussian
}

@test "the wrong kind of data is an error that names a step, in train and in decode" {
    reimported calls.crs >table.crs
    while read -r family model data step; do
        fails 1 "$step" chromdom train -k 2 -e "$family" "$data.crs" -o out
        fails 1 "$step" chromdom decode --model "$model.json" "$data.crs" -o out
    done <<'END'
negbin counts calls run chromdom bin on the reads
negbin counts table holds 0/1 calls
negbin counts peaks run chromdom bin on the reads
negbin counts tracks run chromdom bin on the reads
bernoulli calls counts run binarize first
bernoulli calls tracks run chromdom bin on peaks
track tracks counts run chromdom bin on such tracks
track tracks calls run chromdom bin on such tracks
track tracks peaks run chromdom bin on such tracks
track tracks scores none below 0
gaussian scores peaks run chromdom train, with no -e
gaussian scores calls run chromdom train, with no -e
END
    fails 1 'run chromdom scale first' chromdom decode --model scores.json counts.crs -o out
    chromdom cat -q reads=counts.crs marks=table.crs -o mixed.crs
    fails 1 'holds 0/1 calls in marks' chromdom train -k 2 mixed.crs -o out
    [ ! -e out ]
}

@test "a shallow library that has only 0 and 1 is still counts" {
    rows 'chr1 10 60 r 30 +' 'chr1 4010 4060 r 30 +' 'chr1 9010 9060 r 30 +' >reads.bed
    chromdom bin -q --sizes sizes a=reads.bed b=reads.bed -o shallow.crs
    counts=$(families counts.crs)
    same "$(families shallow.crs)" "$counts"
    fails 1 'run binarize first' chromdom decode --model calls.json shallow.crs -o out
    same "$(chromdom decode -q --model counts.json shallow.crs | states | wc -l)" 3000
    same "$(reimported shallow.crs | chromdom decode -q --model counts.json | states | wc -l)" 3000
    chromdom view counts.crs | awk -v OFS='\t' 'NR > 1 { $5 = NR % 97 == 0 } 1' >one_shallow.tsv
    same "$(chromdom import -q one_shallow.tsv | families)" "$counts"
}
