#!/usr/bin/env bats
# What the other filters make of the default count model's output: bins with no state, the column
# `background`, and the lists that were measured with it.
load helpers

# Simulated: two samples of 3,000 bins, with a peak of K4 and a domain of K27 in each 100. Bins 1,000 to
# 1,599 have no reads.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    awk -v OFS='\t' '
        function poisson(mean,    n, p) { for (p = rand(); p > exp(-mean); p *= rand()) n++; return n + 0 }
        BEGIN {
            srand(1)
            print "sample", "chrom", "start", "end", "H3K4me3", "H3K27me3"
            for (s = 0; s < 2; s++)
                for (i = 0; i < 3000; i++) {
                    k4 = poisson(i % 100 >= 10 && i % 100 < 20 ? 40 : 4)
                    k27 = poisson(i % 100 >= 50 && i % 100 < 70 ? 24 : 4)
                    seen = i < 1000 || i >= 1600
                    print s ? "b" : "a", "chr1", i * 200, i * 200 + 200, seen * k4, seen * k27
                }
        }' | chromdom import -q -o raw.crs
    chromdom train -q -k 3 --save model.json raw.crs -o trained.crs
    chromdom decode -q trained.crs -o decoded.crs
    chromdom select -q --where 'state>0' decoded.crs -o informed.crs
    printf 'chr1\t%d\t%d\n' 2000 4000 190000 330000 >sites.bed
}

before_test() {
    cp "$BATS_FILE_TMPDIR"/*.{crs,json,bed} .
}

titles() { chromdom view "$@" | sed -n 1p | cut -f 5- | xargs; }
signals() { chromdom view --format header | jq -r '.columns[] | select(.role == "signal") | .name' | xargs; }
lists() { chromdom view --format header | jq '[.columns[].attributes | (.depth, .efficiency, .noise) | values] | length'; }
states() { chromdom view -c state | cksum; }

@test "tracks have a gap at the bins with no data, and ChromHMM reads them" {
    same "$(chromdom segment -q decoded.crs | chromdom view --format bed --sample a | grep no-data | cut -f 2,3 | xargs)" \
        '200000 320000'
    for format in dense chromhmm-dense segments; do
        chromdom view --format $format --sample a decoded.crs -o a.bed
        same "$(awk '/^chr/ { if ($2 != end + 0) print end, $2; end = $3 } END { print end }' a.bed | xargs)" \
            '200000 320000 600000'
    done
    need_program ChromHMM
    mkdir coordinates && mv sites.bed coordinates
    ChromHMM OverlapEnrichment -noimage a.bed coordinates theirs >/dev/null
    near "$(awk '/^E?1\t/ { print $2 }' theirs.txt)" 70 1 # percent of the bins that have a state
}

@test "a table is the same with the no-data bins as without them" {
    for command in 'compare --by label' 'enrich --by label --bed sites.bed' 'describe --table summary'; do
        # shellcheck disable=SC2086 # words
        same "$(chromdom $command -q decoded.crs)" "$(chromdom $command -q informed.crs)"
    done
    same "$(chromdom describe -q --table neighbors decoded.crs | column_of pairs | xargs)" '4796 4796'
}

@test "lrt's shuffles and permute's random runs keep clear of the no-data bins" {
    chromdom lrt -n 100 decoded.crs -o with.crs 2>with
    chromdom lrt -n 100 informed.crs -o without.crs 2>without
    same "$(<with)" "$(<without)"
    same "$(chromdom permute -q -n 50 with.crs)" "$(chromdom permute -q -n 50 without.crs)"
    # In any order but the true one many runs are weak, and their q depends on every shuffle.
    chromdom view decoded.crs | awk -v OFS='\t' 'NR > 1 && $7 != "NA" { $5 = (NR * 7) % 11; $6 = (NR * 5) % 13 } 1' |
        cut -f 1-6 | chromdom import -q | chromdom decode -q --model model.json -o weak.crs
    same "$(chromdom lrt -q -n 20 weak.crs | chromdom select -q --where 'state>0' | chromdom view -c q | uniq)" \
        "$(chromdom select -q --where 'state>0' weak.crs | chromdom lrt -q -n 20 | chromdom view -c q | uniq)"
}

@test "the report shows folds, and counts the no-data bins apart from the states" {
    chromdom report -q decoded.crs -o report.html
    grep -q 'Folds over the background' report.html
    exits 1 grep -e 'State means' -e no-data report.html
    chromdom segment -q decoded.crs | chromdom report -q -o segments.html
    for page in report segments; do
        sed 's/<[^>]*>/ /g' $page.html | tr -s ' \n' ' ' >words
        grep -q '6,000 bins of 200 b[a-z]* 1,200 with no state' words
    done
}

@test "a printed background is no mark when it is imported, however often" {
    chromdom view trained.crs >table.tsv
    same "$(chromdom import -q table.tsv | signals)" 'H3K4me3 H3K27me3'
    same "$(chromdom import -q --signal 'H3*,background' table.tsv | signals)" 'H3K4me3 H3K27me3 background'
    chromdom view decoded.crs | chromdom import -q | chromdom train -q -k 3 | chromdom decode -q -o again.crs
    same "$(titles again.crs)" 'H3K4me3 H3K27me3 input_state input_label input_background state label background'
    chromdom view again.crs | chromdom import 2>log -o imported.crs
    exits 1 grep 'taken for .* control' log
    chromdom view again.crs | chromdom import -q | chromdom train -q -k 3 | chromdom decode -q -o third.crs
    same "$(states <third.crs)" "$(states <decoded.crs)"
    same "$(chromdom view raw.crs | sed 1s/H3K27me3/background/ | chromdom import -q | signals)" 'H3K4me3 background'
}

@test "a filter that changes the counts drops what was measured from them" {
    same "$(lists <trained.crs)" 6
    chromdom view raw.crs | awk -v OFS='\t' 'NR > 1 { $5 *= 5 } 1' | chromdom import -q -o deep.crs
    for command in 'nb-normalize --reference deep.crs' 'scale --log1p -c background' 'binarize -c H3K4me3' simulate; do
        # shellcheck disable=SC2086 # words
        same "$(chromdom $command -q trained.crs | lists)" 0
    done
    same "$(chromdom nb-normalize -q --reference deep.crs trained.crs | chromdom decode -q | states)" \
        "$(chromdom nb-normalize -q --reference deep.crs raw.crs | chromdom decode -q --model model.json | states)"
    same "$(chromdom simulate -q decoded.crs | chromdom view --no-header -c background | sort -u)" 100
}

@test "cat joins measured samples with each other, and with raw ones" {
    chromdom select -q --where 'sample=a' trained.crs -o a.crs
    chromdom select -q --where 'sample=b' trained.crs -o b.crs
    chromdom select -q --where 'sample=b' raw.crs -o raw-b.crs
    same "$(chromdom cat -q a.crs b.crs | lists)" 6
    same "$(chromdom cat -q a.crs b.crs | chromdom decode -q | states)" "$(states <decoded.crs)"
    same "$(chromdom cat -q a.crs raw-b.crs | titles)" 'H3K4me3 H3K27me3'
    same "$(chromdom cat -q raw-b.crs a.crs | lists)" 0
    same "$(chromdom cat -q a.crs raw-b.crs | chromdom decode -q --model model.json | states)" "$(states <decoded.crs)"
    same "$(chromdom cat -q --stack trained.crs | chromdom view | cksum)" \
        "$(chromdom cat -q --stack raw.crs | chromdom view | cksum)"
}
