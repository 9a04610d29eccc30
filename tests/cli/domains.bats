#!/usr/bin/env bats
# segment, compare, permute, enrich and report must all see the same domains, and awk says which.
load helpers

# records WIDTH GAPS: a table of 900 records on two chromosomes, whose x is low or high in runs of
# random length. Records 100 bases wide are bins, and narrower ones genes. A share GAPS is absent.
records() {
    awk -v OFS='\t' -v width="$1" -v gaps="$2" 'BEGIN {
        srand(7); print "chrom", "start", "end", "x", "y", "every" (width < 100 ? "\tname\tstrand" : "")
        for (i = 0; i < 900; i++) {
            if (rand() < 0.12) high = !high
            if (rand() < gaps) continue
            start = i % 450 * 100
            print "chr" 1 + int(i / 450), start, start + width, 3 * high + 2 * rand() - 1, int(100 * rand()),
                1 (width < 100 ? "\tg" i "\t+" : "")
        } }'
}

decode() {
    echo '{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": [[0.8, 0.2], [0.2, 0.8]], "emissions":
        [{"plugin": "gaussian", "columns": ["x"], "parameters": {"mean": [[0], [3]], "variance": [[1], [1]]}}]}' >model.json
    chromdom import -q | chromdom decode --model model.json
}

tested() { decode | chromdom lrt -q -n 199 --fdr 0.05; }

# A user's own columns, with lrt's names and values that lrt would never give.
with_own_columns() {
    awk -v OFS='\t' 'NR == 1 { print $0, "significant", "q", "domain"; next } { print $0, NR % 2, 0.001, int(NR / 3) }'
}

# expect STREAM [untested]: writes `expected`, with a line for each domain that has its chrom, start,
# end, state, size, significant and q, then the bases in its records and the variance of their y.
expect() {
    chromdom view "$1" | awk -F'\t' -v untested="${2:-}" '
        function cell(name) { return untested && name ~ /^(domain|significant|q)$/ ? "NA" : $at[name] }
        function finish() {
            if (size) print chrom, start, end, state, size, significant, q, bases,
                (size > 1 ? sprintf("%.10f", (squares - sum * sum / size) / (size - 1)) : "NA")
            size = bases = sum = squares = 0
        }
        NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
        cell("chrom") != chrom || cell("state") != state || cell("domain") != domain ||
            (!("name" in at) && cell("start") != end) { finish(); start = cell("start") }
        { chrom = cell("chrom"); end = cell("end"); state = cell("state"); domain = cell("domain")
          significant = cell("significant"); q = cell("q")
          size++; bases += end - cell("start"); sum += cell("y"); squares += cell("y") ^ 2 }
        END { finish() }' >expected
    between "$(wc -l <expected)" 30 300
    [ -n "${2:-}" ] || between "$(awk '$6 == 1' expected | wc -l)" 5 "$(($(wc -l <expected) - 5))"
}

# cells NAME... <TABLE: those columns, between spaces; NA for one that the table lacks.
cells() {
    awk -F'\t' -v names="$*" 'NR == 1 { count = split(names, name, " "); for (i = 1; i <= NF; i++) at[$i] = i; next }
        { for (i = 1; i <= count; i++) printf "%s%s", (name[i] in at ? $at[name[i]] : "NA"), (i < count ? " " : "\n") }'
}

# by_state FIELD: each state, and the sum of that field of `expected` over its significant domains.
by_state() {
    awk -v field="$1" '$6 == 1 { sums[$4] += $field } END { for (state in sums) print state, sums[state] }' expected | sort
}

segment_agrees() {
    same "$(chromdom segment "$1" | chromdom view | cells chrom start end state size significant q)" "$(cut -d' ' -f1-7 expected)"
}

compare_agrees() {
    same "$(chromdom compare -q --table domains "$1" "$1" | cells chrom start end state size significant)" \
        "$(cut -d' ' -f1-6 expected)"
    same "$(chromdom compare -q "$1" "$1" | column_of domains)" "$(wc -l <expected)"
}

permute_agrees() {
    chromdom permute -c y -n 9 "$1" >permuted.tsv 2>said
    grep -F "significant domains: $(awk '$6 == 1 && $5 > 1' expected | wc -l) tested" said
    near "$(column_of observed <permuted.tsv)" \
        "$(awk '$6 == 1 && $5 > 1 { sum += $9; n++ } END { printf "%.10f", sum / n }' expected)" 1e-5
}

enrich_agrees() {
    printf 'chr1\t0\t45000\nchr2\t0\t45000\n' >genome.bed
    same "$(chromdom enrich -q --significant --bed genome.bed "$1" | cells group group_bases)" "$(by_state 8)"
    same "$(chromdom enrich -q --significant -c every "$1" | cells group group_size)" "$(by_state 5)"
}

# The page's table of runs counts places from 1, and holds each q in an attribute.
report_agrees() {
    chromdom report -q "$1" -o page.html
    sed -n '/<h3>Runs<\/h3>/,/<\/table>/p' page.html | awk -F'<td' -v OFS=' ' '
        function text(cell) { sub(/.*>/, "", cell); gsub(/,/, "", cell); return cell }
        /<th>/ { tested = /<th>significant/ }
        /^<tr>/ { split(text($3), place, /[:-]/); state = text($2); sub(/state /, "", state)
            q = $7; sub(/.*data-v=/, "", q); sub(/^ class=n>/, "", q); sub(/>.*/, "", q)
            print place[1], place[2] - 1, place[3], state + 0, text($4),
                (tested ? (text($8) == "yes") " " sprintf("%.4f", q) : "NA NA") }' | sort -k1,1 -k2,2n >listed
    same "$(cat listed)" "$(awk '{ print $1, $2, $3, $4, $5, $6, ($7 == "NA" ? $7 : sprintf("%.4f", $7)) }' expected)"
}

all_agree() {
    expect "$1"
    segment_agrees "$1"
    compare_agrees "$1"
    permute_agrees "$1"
    enrich_agrees "$1"
    report_agrees "$1"
    chromdom segment "$1" -o segments.crs
    report_agrees segments.crs
}

none_sees_a_test() {
    expect "$1" untested
    segment_agrees "$1"
    compare_agrees "$1"
    report_agrees "$1"
    fails 1 "run chromdom lrt" chromdom segment --significant "$1"
    fails 1 "run chromdom lrt" chromdom compare --significant "$1" "$1"
    fails 1 "run chromdom lrt" chromdom enrich --significant -c every "$1"
    fails 1 "chromdom lrt first" chromdom permute -c y "$1"
}

@test "the domains of tested genes" {
    records 60 0.05 | tested >tested.crs
    all_agree tested.crs
}

@test "the domains stay apart when the genes between them are dropped" {
    records 60 0 | tested | chromdom select -q --where 'state==2' >selected.crs
    all_agree selected.crs
}

@test "the domains of bins end where bins are absent, before lrt or after it" {
    records 100 0.03 | tested >tested.crs
    all_agree tested.crs
    chromdom select -q --where 'y>3' tested.crs >selected.crs
    all_agree selected.crs
}

@test "a user's own significant, q and domain are no test" {
    records 60 0 | with_own_columns | decode >decoded.crs
    none_sees_a_test decoded.crs
    chromdom segment -c significant,q decoded.crs -o segments.crs
    report_agrees segments.crs
    chromdom lrt -q -n 199 --fdr 0.05 decoded.crs >tested.crs
    all_agree tested.crs
}

@test "the domains stay apart by whatever is left of lrt's columns" {
    records 60 0 | tested | chromdom select -q --where 'state==2' >selected.crs
    expect selected.crs
    chromdom select --drop domain selected.crs >unnumbered.crs
    for agrees in {segment,compare,permute,enrich,report}_agrees; do $agrees unnumbered.crs; done
    chromdom select --drop state,label selected.crs >stateless.crs
    permute_agrees stateless.crs
    chromdom select --drop significant selected.crs >uncalled.crs
    same "$(chromdom segment uncalled.crs | chromdom view | cells start size q)" "$(cut -d' ' -f2,5,7 expected)"
    fails 1 "run chromdom lrt" chromdom segment --significant uncalled.crs
}

@test "lrt tests the same domains again" {
    records 60 0 | tested >tested.crs
    same "$(chromdom lrt -q -n 199 --fdr 0.05 tested.crs | chromdom view)" "$(chromdom view tested.crs)"
    chromdom select -q --where 'state==2' tested.crs >selected.crs
    expect selected.crs
    same "$(chromdom lrt -q -n 9 selected.crs | chromdom view | cells domain size | uniq)" "$(awk '{ print NR, $5 }' expected)"
}

@test "cat keeps the domains of tested streams, and gives an untested one none" {
    records 60 0 | tested | chromdom select -q --where 'state==2' >selected.crs
    records 60 0 | decode >decoded.crs
    expect selected.crs
    chromdom cat -q --fill A=selected.crs B=decoded.crs C=selected.crs >all.crs
    same "$(chromdom segment -q --significant all.crs | chromdom view | cells sample start q)" \
        "$(for sample in A C; do awk -v sample=$sample '$6 == 1 { print sample, $2, $7 }' expected; done)"
    chromdom decode all.crs >again.crs
    fails 1 "run chromdom lrt" chromdom segment --significant again.crs
    expect decoded.crs untested
    chromdom select -q --where 'sample==B' all.crs >untested.crs
    segment_agrees untested.crs
    records 60 0 | with_own_columns | decode >own.crs
    fails 1 "column" chromdom cat --fill A=selected.crs B=own.crs
}

@test "tested genes and segments that 0.1.0 wrote have their domains" {
    all_agree "$SOURCE/tests/data/format1-imported.crs"
    all_agree "$SOURCE/tests/data/format1-tested.crs"
    chromdom select "$SOURCE/tests/data/format1-segments.crs" >segments.crs
    report_agrees segments.crs
    same "$(chromdom enrich -q --significant --bed genome.bed segments.crs | column_of group_bases)" \
        "$(awk '$6 == 1 { bases += $3 - $2 } END { print bases }' expected)"
}

@test "lrt's output is still tested after view and import, until it is decoded again" {
    records 60 0 | tested | chromdom select -q --where 'state==2' | chromdom view | chromdom import -q >imported.crs
    all_agree imported.crs
    chromdom decode -q --model model.json imported.crs >decoded.crs
    fails 1 "run chromdom lrt" chromdom segment --significant decoded.crs
    same "$(chromdom view decoded.crs | column_of q)" "$(chromdom view imported.crs | column_of q)"
}

@test "shuffled records have lost their test, and a new one finds their runs" {
    records 60 0 | tested | chromdom select -q --shuffle -o shuffled.crs
    fails 1 "run chromdom lrt" chromdom segment --significant shuffled.crs
    same "$(chromdom lrt -q --test chisq shuffled.crs | chromdom view | column_of domain | tail -1)" \
        "$(chromdom view -c chrom,state --no-header shuffled.crs | uniq | wc -l)"
}

@test "held segments give a line of a track each, in a folder and for several samples" {
    records 60 0 | tested >tested.crs
    expect tested.crs
    chromdom segment tested.crs -o segments.crs
    chromdom view --format segments segments.crs -o folder/
    same "$(sort folder/*)" "$(awk -v OFS='\t' '{ print $1, $2, $3, "E" $4 }' expected | sort)"
    chromdom cat -q a=segments.crs b=segments.crs | chromdom view --format dense >both.bed
    same "$(grep -c ^chr both.bed)" $((2 * $(wc -l <expected)))
}
