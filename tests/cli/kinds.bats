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
    # The true means of mark a are 1 and 9 / 0.7.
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
    chromdom view tracks.crs | awk -v OFS='\t' 'NR % 7 == 0 { $4 = "NA" } NR <= 400' | chromdom import -q -o some.crs
    chromdom train -q -k 1 -e track --save one.json some.crs -o out
    chromdom train -q --init one.json --max-iter 0 --save scored.json some.crs -o scored.crs
    chromdom view --format header scored.crs >header.json
    # Effective reads n, with means m, are negative multinomial; the one state has folds of 1.
    expected=$(chromdom view scored.crs | tail -n +2 | jq -Rn --slurpfile header header.json '
        [$header[0].columns[].attributes | select(.noise)] as $libraries
        | [inputs / "\t" | . as $row
            | [range(2) | select($row[3 + .] != "NA") | $libraries[.] as $own
                | {n: (($row[3 + .] | tonumber) / $own.noise[0]),
                   m: (($row[5] | tonumber) / 100 * $own.depth[0] / $own.noise[0])}]
            | (1 + (map(.n) | add)) as $shape
            | (map(.n * (.m | log) - (1 + .n | lgamma)) | add) + ($shape | lgamma) - $shape * (1 + (map(.m) | add) | log)]
        | add')
    near "$(jq .log_likelihood scored.json)" "$expected" 1e-6
}

@test "a smoothed track and a weak replicate keep the true states, in whole blocks" {
    # The second sample has the other's noise, in reverse, and a third of its signal.
    paste <(chromdom view counts.crs | tail -n +2) truth | awk -v OFS='\t' '
        { a[NR] = $4; b[NR] = $5; if (!$6) { quiet++; noise_a[quiet] = $4; noise_b[quiet] = $5 } }
        function smooth(x, i) { return (x[i - 1] + x[i] + x[i + 1]) / 3 }
        END {
            print "sample", "chrom", "start", "end", "a", "b"
            for (i = 1; i <= NR; i++) {
                print "strong", "chr1", 200 * i - 200, 200 * i, smooth(a, i), smooth(b, i)
                weak_a[i] = a[i] / 3 + noise_a[quiet - i % quiet] * 2 / 3
                weak_b[i] = b[i] / 3 + noise_b[quiet - i % quiet] * 2 / 3
            }
            for (i = 1; i <= NR; i++) print "weak", "chr1", 200 * i - 200, 200 * i, smooth(weak_a, i), smooth(weak_b, i)
        }' | chromdom import -q | chromdom train -q -k 3 | chromdom decode -q -o both.crs
    states <both.crs >both
    # Each sample has 40 edges, and smoothing alone moves each by a bin.
    between "$(head -3000 both | wrong_bins)" 0 60
    between "$(tail -3000 both | wrong_bins)" 0 120
    between "$(uniq both | wc -l)" 78 84 # truly 81
    between "$(chromdom view --format header both.crs | jq '.columns[] | select(.name == "a") | .attributes.efficiency | .[1] / .[0]')" 0.28 0.39
}

@test "draws from a model of tracks are tracks in the same units" {
    chromdom scale -q --multiply 0.001 tracks.crs | chromdom train -q -k 3 --save small.json -o out
    chromdom simulate -q --model small.json -n 3000 --width 200 | chromdom train -q -k 3 --save again.json -o out
    same "$(jq -r '.emissions[].plugin' again.json)" track
    between "$(jq '.means.a | max' again.json)" 0.009 0.017 # truly 0.009 / 0.7
}

no_data() {
    chromdom view | awk '/\tno-data/ { n[$1]++ } END { print n["chr1"] + 0, n["chrM"] + 0 }'
}

@test "blacklisted and mitochondrial bins of peaks and tracks get no state, unless -e asks for ChromHMM's model" {
    rows 'chrM 16000' >>sizes
    rows 'chr1 1000 5000' >blacklist.bed
    chromdom bin -q --sizes sizes --blacklist blacklist.bed --format peaks "$BATS_FILE_TMPDIR"/[ab].bed -o peaks.crs
    chromdom train -q -k 3 --save peaks.json peaks.crs | chromdom decode -q -o decoded.crs
    same "$(no_data <decoded.crs)" "20 80"
    same "$(states <decoded.crs | grep -c NA)" 100
    same "$(chromdom decode -q --model peaks.json peaks.crs | no_data)" "20 80"
    same "$(chromdom train -q --init peaks.json peaks.crs | chromdom decode -q | no_data)" "20 80"
    same "$(chromdom binarize -q peaks.crs | chromdom train -q -k 3 -e bernoulli | chromdom decode -q | no_data)" "0 0"
    jq 'del(.no_data)' peaks.json >earlier.json
    same "$(chromdom decode -q --model earlier.json peaks.crs | no_data)" "0 0"
}

@test "so do a track's gaps" {
    rows 'chrM 16000' >>sizes
    rows 'chr1 1000 5000' >blacklist.bed
    for mark in a b; do awk 'NR <= 1200 || NR > 1300' "$BATS_FILE_TMPDIR/$mark.bedGraph" >$mark.bedGraph; done
    chromdom bin -q --sizes sizes --blacklist blacklist.bed [ab].bedGraph | chromdom train -q -k 3 | chromdom decode -q | no_data >found
    between "$(cut -d ' ' -f 1 found)" 120 124
    same "$(cut -d ' ' -f 2 found)" 80
}

@test "a stored model takes bins that lack a mark as if its values were missing, and warns" {
    for pair in calls:calls calls:peaks tracks:tracks; do
        chromdom select -q -c a "${pair#*:}.crs" -o lacking.crs
        chromdom decode --model "${pair%:*}.json" lacking.crs 2>said | states >found
        same "$(grep -c 'warning: the stream has no b' said)" 1
        chromdom view "${pair#*:}.crs" | awk -v OFS='\t' 'NR > 1 { $5 = "NA" } 1' | chromdom import -q -o missing.crs
        same "$(chromdom decode -q --model "${pair%:*}.json" missing.crs | states)" "$(cat found)"
    done
    chromdom view calls.crs | sed '1s/\ta\tb$/\tc\td/' | chromdom import -q -o others.crs
    fails 1 "no column matches 'a'" chromdom decode --model calls.json others.crs -o out
}

@test "a fit cannot start from a model with a mark that the bins lack" {
    chromdom train -q -k 3 --save folds.json counts.crs -o trained.crs
    for pair in calls:calls tracks:tracks folds:counts; do
        chromdom select -q -c a "${pair#*:}.crs" -o lacking.crs
        fails 1 "${pair%:*}.json: no column matches 'b'" chromdom train --init "${pair%:*}.json" lacking.crs -o out
        [ ! -e out ]
    done
}

@test "another's family is judged by the kinds that it declares, and never by its name" {
    build() {
        sed "s/\.name = \"student-t\",/$2/" "$SOURCE/examples/plugin/student-t.c" |
            cc -O1 -shared -fPIC -I "$SOURCE/lib" -x c - -o "$1.so" -lm
    }
    build silent '.name = "gaussian-like",'
    build choosy '.name = "choosy", .suits = CD_BINS_TRACKS,'
    same "$(families -e ./silent.so calls.crs)" gaussian-like
    same "$(families -e ./choosy.so tracks.crs)" choosy
    fails 1 'holds 0/1 calls, but choosy needs fold changes' chromdom train -k 2 -e ./choosy.so calls.crs -o out
    fails 1 'holds counts of reads, but choosy needs' chromdom train -k 2 -e ./choosy.so counts.crs -o out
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
