#!/usr/bin/env bats
# What every filter does with the least and the most that it can be given, and what all have in common.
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
}

# outcomes <TABLE: each line is a filter, and then either its rows of output or words of its error.
# A page counts as one row. All filters that take an input must be listed.
outcomes() {
    local -A expected
    local filters outcome
    while IFS=: read -r filters outcome; do
        for filter in $filters; do expected[$filter]=${outcome# }; done
    done
    for_each_filter has_outcome '*.*'
}

has_outcome() {
    local outcome=${expected[$filter]:?no outcome for $filter}
    if [[ $outcome = *[a-z]* ]]; then
        fails 1 "$outcome" "${call[@]}" "$input" -o result
    else
        "${call[@]}" "$input" -o result && as_text result >text && same "$(rows text)" "$outcome" &&
            ! grep -Eiw -- '-?nan|inf' text
    fi
}

as_text() {
    local start
    read -rn4 start <"$1"
    case $start in
    *CRS) chromdom view "$1" ;;
    '<!'*) sed '/<script/,/<\/script>/d' "$1" ;;
    *) cat "$1" ;;
    esac
}

rows() {
    awk '/^<!/ { page = 1 } END { print page ? 1 : NR - 1 }' "$1"
}

keep_where() {
    for file in *.crs; do chromdom select -q --where "$1" "$file" -o "$file"; done
}

@test "no records" {
    keep_where 'start<0'
    sed -i 1q genes.tsv
    : >reads.bed
    outcomes <<'END'
import view select join cat scale quantile-normalize binarize decode simulate lrt segment enrich: 0
bin: 2000
report: 1
describe permute: 0
tss-window: no gene of genes.bed is left
nb-normalize train predict regress compare: no records
cluster: there are 0
evaluate: holds no genes
annotate: no gene of genes.bed is left
qc diff consensus: 0
END
}

@test "one record" {
    keep_where 'start==600 and chrom==chr1'
    sed -i 2q genes.tsv
    sed -i 1q reads.bed
    outcomes <<'END'
import view report tss-window select join cat scale quantile-normalize nb-normalize binarize: 1
decode simulate segment compare permute: 1
bin: 2000
describe: 3
enrich: 0
cluster predict: there are 1
evaluate: 5
annotate: 1
qc: 4
diff: 0
consensus: 2
train: no column varies
lrt regress: too few for 2 coefficients
END
    same "$(chromdom scale -q --z genes.crs | cells a)" 0
    same "$(chromdom quantile-normalize -q genes.crs | cells a)" 0
    same "$(chromdom segment -q decoded.crs | cells start,end,size)" "600 1500 1"
}

@test "one state" {
    chromdom train -q -k 1 -e gaussian:a,b -e regression:y~a --save model.json genes.crs |
        chromdom decode -q | test_domains
    chromdom train -q -k 1 -e poisson study.crs | chromdom decode -q -o study.crs
    outcomes <<'END'
import view tss-window select join cat scale quantile-normalize train decode simulate lrt: 200
bin nb-normalize binarize: 2000
report compare permute: 1
segment regress: 2
cluster describe: 3
evaluate: 5
annotate: 200
qc: 4
diff: 0
consensus: 4000
predict: 14
enrich: 9
END
    same "$(chromdom decode -q --posteriors decoded.crs | cells state,posterior_1 | tr '|' '\n' | sort -u)" "1 1"
    same "$(chromdom segment -q decoded.crs | cells size,lambda,significant)" "100 0 0|100 0 0"
    same "$(chromdom enrich -q --terms terms.gmt decoded.crs | column_of p | sort -u)" 1
}

@test "all values missing" {
    awk -v OFS='\t' 'NR > 1 { $6 = $7 = $8 = "NA" } 1' genes.tsv >missing.tsv
    mv missing.tsv genes.tsv
    chromdom import -q --signal a,b,y genes.tsv -o genes.crs
    chromdom decode -q --model <(cat decoded.crs) genes.crs -o decoded.crs
    printf 'chr1\t0\t5\tNA\n' >reads.bed
    chromdom bin -q --uncovered missing --format bedgraph --sizes genome.sizes a=reads.bed -o bins.crs
    chromdom view --format design study.crs -o design.tsv
    chromdom cat -q --design design.tsv {A,B}_{1,2}=bins.crs | chromdom decode -q --model <(cat study.crs) -o study.crs
    outcomes <<'END'
import view tss-window join cat scale quantile-normalize decode simulate: 200
bin nb-normalize binarize: 2000
select: 0
report compare: 1
segment: 2
describe: 3
enrich: 9
cluster: there are 0
train: no column varies
predict regress: no record has 'y'
lrt: too few for 2 coefficients
permute: no tested domains
evaluate: has a value
annotate: 200
qc diff: 0
consensus: 4000
END
    same "$(chromdom scale -q --z genes.crs | cells a | tr '|' '\n' | sort -u)" NA
    # With nothing seen, the posteriors are the chain's own, which here are even.
    same "$(chromdom decode -q --model model.json --posteriors genes.crs | rounded posterior_1 |
        tr '|' '\n' | sort -u)" 0.5
}

@test "an empty file, or a file of another kind, is no stream" {
    check() {
        fails 1 "it is empty" "${call[@]}" /dev/null &&
            fails 1 "not a chromdom stream" "${call[@]}" model.json
    }
    for_each_filter check '*.crs'
}

@test "moving everything past 2^32 changes only the coordinates" {
    # Bins cover the same stretch in both, so that all else stays equal.
    offset=5000000000
    mkdir far
    cp ./*.* far
    for file in genes.tsv genes.bed reads.bed; do
        awk -v OFS='\t' -v by=$offset '$2 != "start" { for (i = 2; i <= 3; i++) $i = sprintf("%.0f", $i + by) } 1' \
            $file >far/$file
    done
    printf 'chr%d\t%d\n' 1 $((offset + 200000)) 2 $((offset + 200000)) >far/genome.sizes
    printf 'chr%d\t%d\t%d\n' 1 $offset $((offset + 200000)) 2 $offset $((offset + 200000)) >far/regions.bed
    printf 'chr%d\t0\t200000\n' 1 2 >regions.bed
    (cd far && make_streams --regions regions.bed)
    check() {
        [ "$filter" != bin ] || call+=(--regions regions.bed)
        "${call[@]}" "$input" -o result && (cd far && "${call[@]}" "$input" -o result) || return
        [ "$filter" = report ] && return
        cmp <(as_text result) <(as_text far/result | awk -v OFS='\t' -v by="$offset" -F'\t' '
            NR == 1 { for (i = 1; i <= NF; i++) moved[i] = $i ~ /^(start|end|tss)$/ }
            NR > 1 { for (i = 1; i <= NF; i++) if (moved[i]) $i -= by } 1')
    }
    for_each_filter check '*.*'
    fails 1 "bigWig" chromdom view --format bigwig far/bins.crs -o far.bw
}

@test "a locale with decimal commas changes nothing" {
    need_program localedef
    # Only the part on numbers is defined, for which localedef returns a warning.
    printf '%s\n' LC_NUMERIC 'decimal_point ","' 'thousands_sep "."' 'grouping 3' 'END LC_NUMERIC' >commas.def
    printf '%s\n' CHARMAP '<U002C> \x2c' '<U002E> \x2e' 'END CHARMAP' >commas.map
    localedef -c -i commas.def -f commas.map ./commas 2>/dev/null || true
    in_commas() { env -u LC_ALL LOCPATH="$PWD" LANG=C LC_NUMERIC=commas "$@"; }
    same "$(in_commas printf %.1f 1)" 1,0
    check() {
        [ "$input" = none ] || call+=("$input")
        LC_ALL=C "${call[@]}" -o plain && in_commas "${call[@]}" -o result && cmp plain result
    }
    for_each_filter check
}

@test "output is identical at 1, 2 and 7 threads" {
    slow_test
    make_inputs 20000
    check() {
        for threads in 1 2 7; do
            "${call[@]}" "$input" -t "$threads" -o "$threads" && cmp 1 "$threads" || return
        done
    }
    for_each_filter check '*.*'
}

@test "every filter gives rows for an input of several blocks" {
    make_inputs 9000
    check() { "${call[@]}" "$input" -o result && between "$(as_text result | rows -)" 1 90000000; }
    for_each_filter check '*.*'
}

@test "every filter has the common options, and status 2 for wrong usage" {
    version=$(chromdom --version)
    check() {
        local help option
        help=$(chromdom "$filter" --help) && [[ $help = *"Usage: chromdom $filter "* ]] || return
        for option in output threads seed quiet help version; do [[ $help = *" --$option"* ]] || return; done
        same "$(chromdom "$filter" --version)" "$version" &&
            fails 2 "chromdom $filter: error: unknown option --nonsense" "${call[@]}" --nonsense &&
            fails 2 "--threads" "${call[@]}" -t 0 &&
            fails 2 "--output needs a value" "${call[@]}" -o
    }
    for_each_filter check
    fails 2 "unexpected argument 'b'" chromdom view a b
    fails 2 "--quiet takes no value" chromdom view --quiet=1
    fails 2 "--seed" chromdom view --seed 1.5
    fails 2 "CHROMDOM_SIMD" env CHROMDOM_SIMD=mmx chromdom view genes.crs
}

@test "with -q a filter says nothing, and a pipe gives what a file does" {
    check() {
        "${call[@]}" "$input" -o from-file 2>said && same "$(<said)" "" || return
        [[ $filter != @(cat|report|bin) ]] || return 0 # these show the file's name
        "${call[@]}" - < <(cat "$input") | cat >from-pipe && cmp <(as_text from-file) <(as_text from-pipe)
    }
    for_each_filter check '*.*'
}

@test "the front command runs a chromdom-NAME on PATH, but never in place of its own" {
    mkdir tools
    # shellcheck disable=SC2016 # for the script to expand
    printf '%s\n' '#!/bin/sh' 'printf "[%s]" "$@"; exit 7' | tee tools/chromdom-view >tools/chromdom-mine
    chmod +x tools/*
    PATH=$PWD/tools:$PATH
    run -0 exits 7 chromdom mine 'a b' -x
    same "$output" "[a b][-x]"
    same "$(chromdom help view)" "$(chromdom view --help)"
    fails 2 "'absent' is not a filter" chromdom absent
    fails 2 "is not a filter" chromdom ../../bin/chromdom
    fails 2 "is not a filter" chromdom emissions
    fails 2 "Usage: chromdom FILTER" chromdom
}

on_terminal() {
    script -qec "$(printf '%q ' "$@")" /dev/null </dev/null | tr -d '\r'
}

@test "a terminal gets the first records as a table, and never binary" {
    need_program script
    check() {
        if [ "$filter" = report ]; then
            [[ $(exits 2 on_terminal "${call[@]}" "$input") = *"name its file with -o"* ]]
            return
        fi
        on_terminal "${call[@]}" "$input" >shown && [ -s shown ] && ! grep -qaP '[\x00-\x08]' shown
    }
    for_each_filter check '*.*'
    on_terminal chromdom select -q -c a genes.crs >shown
    same "$(awk 'NR <= 2 { print $1, $2, $3 }' shown | flat)" "chrom start end|chr1 600 1500"
    between "$(wc -l <shown)" 5 30
    grep -q 200 <(tail -1 shown)
    run -0 exits 2 on_terminal chromdom decode
    [[ $output = *"expected a stream"* ]]
}

@test "text that starts like a formula stays text in CSV, wherever it stands" {
    stream formulas.crs 'sample chrom start end name =title x' '@s +c 0 9 =1+1 -a -1.5' '@s +c 9 20 -2+3 @b 2'
    same "$(chromdom view --format csv formulas.crs | tr -d '"\r' | flat)" \
        "sample,chrom,start,end,name,'=title,x|'@s,'+c,0,9,'=1+1,'-a,-1.5|'@s,'+c,9,20,'-2+3,'@b,2"
}
