#!/usr/bin/env bats
load helpers
load helpers_domains

table() { tr ' ' '\t' | chromdom import -q -o "$1"; }
named() { chromdom compare -q "$@" | tail -n +2 | tr '\t' ' '; }
compared() { named "$@" | sed -E 's/( [^ ]+){2}$//'; }

# genes FILE STATE...: genes g1, g2, ... in these states, whose first run is significant.
genes() {
    local file=$1
    shift
    printf '%s\n' "$@" | awk '
        BEGIN { print "chrom start end name strand state label significant"; split("on off null", labels) }
        { runs += $1 != last; last = $1
          print "chr1", 100 * NR, 100 * NR + 50, "g" NR, "+", $1, ($1 in labels ? labels[$1] : "NA"), runs == 1 }' |
        tr ' ' '\t' | import_tested >"$file"
}

@test "agreement, kappa, changes and pieces" {
    genes a.crs 1 1 1 1 2 2 2 3
    genes b.crs 1 2 2 1 2 2 2 2
    # Chance agreement is (4 * 2 + 3 * 6) / 64, so kappa is (40 - 26) / (64 - 26).
    same "$(compared a.crs b.crs)" "8 5 0.625 0.3684210526 3 2 5 4 2"
    same "$(compared --table changes a.crs b.crs)" "1 on 1 on 1 2 0.5
1 on 2 off 2 2 0.5
2 off 1 on 1 0 0
2 off 2 off 2 3 1
3 null 1 on 1 0 0
3 null 2 off 2 1 1"
    same "$(compared --table domains --names a,b a.crs - <b.crs)" "NA chr1 100 450 1 on 4 g1 g4 1 1 2 0.5 3 on:1,off:2,on:1
NA chr1 500 750 2 off 3 g5 g7 0 0 0 0 1 off:3
NA chr1 800 850 3 null 1 g8 g8 0 1 1 1 1 off:1"
    same "$(compared --significant a.crs b.crs)" "4 2 0.5 0 1 1 3 3 1"
    same "$(compared --by label a.crs b.crs)" "$(compared a.crs b.crs)"
}

@test "--stream passes on each gene's kind of change" {
    genes a.crs 1 1 2 2
    genes b.crs 1 3 NA 2
    same "$(chromdom compare -q --stream a.crs b.crs | chromdom view | cut -f4,9-12 | tr '\t' ' ')" \
        "name new_state new_label changed change
g1 1 on 0 on_to_on
g2 3 null 1 on_to_null
g3 NA NA NA NA
g4 2 off 0 off_to_off"
}

@test "matching finds the best numbering, where a greedy one would not" {
    genes a.crs 1 1 1 1 1 2 2
    genes b.crs 1 1 1 2 2 1 1
    same "$(compared a.crs b.crs | cut -d' ' -f2)" 3
    same "$(compared --match a.crs b.crs | cut -d' ' -f2)" 4
    genes b.crs 3 3 3 3 1 2 2
    same "$(compared --match --table changes a.crs b.crs | sed -n 1,3p)" "1 on 1 null 3 4 0.8
1 on 2 off 2 0 0
1 on 3 on 1 1 0.2"
}

@test "genes are paired by id, and those with no pair are counted" {
    table a.crs <<<$'chrom start end name state\nchr1 10 20 a 1\nchr1 30 40 b 2\nchr1 50 60 c 1\nchr1 70 80 d 1'
    table b.crs <<<$'name state\nc 1\nb 2\nz 1\na NA'
    same "$(compared a.crs b.crs | cut -d' ' -f1-2)" "2 2"
    chromdom compare a.crs b.crs 2>said
    grep -F '2 compared, 1 only in the first, 1 only in the second, 1 without a state' said
}

@test "a repeated id is paired by its position" {
    table a.crs <<<$'chrom start end name state\nchr1 10 25 a 1\nchr1 30 40 a 2\nchr1 50 60 a 3\nchr1 70 80 b 1'
    table b.crs <<<$'chrom start end name state\nchr1 30 40 a 2\nchr1 50 60 a 3\nchr1 70 85 b 1'
    same "$(compared a.crs b.crs | cut -d' ' -f1-2)" "3 3"
}

@test "bins are paired by position, whatever the chromosomes' order and spelling" {
    table a.crs <<<$'chrom start end state\nchr1 0 200 1\nchr1 200 400 2\nchr1 400 600 2\nchr2 0 200 3'
    table b.crs <<<$'chrom start end state\n2 0 200 3\n1 200 400 2\n1 400 600 1\n1 600 800 1'
    same "$(compared a.crs b.crs | cut -d' ' -f1-2)" "3 2"
    table wide.crs <<<$'chrom start end state\nchr1 0 400 1\nchr1 400 800 1\nchr1 800 1200 1'
    fails 1 "200 bases wide" chromdom compare a.crs wide.crs
    genes genes.crs 1 2
    fails 1 "holds bins, and the other genes" chromdom compare a.crs genes.crs
}

@test "one stream: two columns, the truth, or two samples" {
    table one.crs <<<$'true_state state other\n1 1 0\n1 2 0\n2 2 1'
    same "$(compared one.crs | cut -d' ' -f1-2)" "3 2"
    same "$(compared --by other,true_state --match one.crs | cut -d' ' -f1-2)" "3 3"
    same "$(compared --table domains one.crs | cut -d' ' -f3-5,15)" $'0 2 1 1:1,2:1\n2 3 2 2:1'
    genes a.crs 1 1 1 1 2 2 2 3
    genes b.crs 1 2 2 1 2 2 2 2
    chromdom cat -q A=a.crs B=b.crs -o both.crs
    same "$(compared both.crs)" "$(compared a.crs b.crs)"
    same "$(compared --samples B,A both.crs)" "$(compared b.crs a.crs)"
    same "$(chromdom compare -q --stream both.crs | chromdom view | column_of sample | uniq)" A
    chromdom cat -q B=b.crs A=a.crs -o turned.crs
    same "$(compared both.crs turned.crs | cut -d' ' -f1-2)" "16 16"
    fails 1 "has no sample 'C'" chromdom compare --samples A,C both.crs
    fails 1 "several samples" chromdom compare a.crs both.crs
}

@test "what cannot be compared is refused" {
    genes a.crs 1 2
    table short.crs <<<$'x state\n0.5 1'
    table long.crs <<<$'x state\n0.5 1\n1 1'
    table others.crs <<<$'name state\nz 1'
    genes none.crs NA NA 1
    chromdom select -q --where 'state>5' a.crs -o empty.crs
    chromdom segment a.crs -o segments.crs
    fails 2 "say what to compare" chromdom compare a.crs
    fails 2 "not both" chromdom compare --match --no-match a.crs a.crs
    fails 2 "is text" chromdom compare --match --by label a.crs a.crs
    fails 2 "standard input" chromdom compare - -
    fails 1 "the other numbers" chromdom compare --by label,state a.crs
    fails 1 "is no labelling" chromdom compare --by x,state short.crs
    fails 1 "1 records in one but 2" chromdom compare short.crs long.crs
    fails 1 "no record in common" chromdom compare a.crs others.crs
    fails 1 "no record has a state" chromdom compare a.crs none.crs
    fails 1 "holds no records" chromdom compare a.crs empty.crs
    fails 1 "holds segments" chromdom compare a.crs segments.crs
    fails 1 "run chromdom lrt" chromdom compare --significant long.crs long.crs
}

@test "the sides are named by their samples, files or columns, and changes are called no test" {
    genes a.crs 1 1 2
    genes b.crs 1 2 2
    sides() { chromdom compare -q "$@" | awk -F '\t' 'NR > 1 { print $(NF - 1) "|" $NF }' | sort -u; }
    chromdom cat -q liver=a.crs brain=b.crs -o both.crs
    for name in agreement changes domains; do same "$(sides --table $name both.crs)" "liver|brain"; done
    same "$(chromdom compare -q --stream --samples brain,liver both.crs | chromdom view | cut -f 14- | uniq | xargs)" \
        "first second brain liver"
    same "$(sides a.crs - <b.crs)" "a.crs|standard input"
    same "$(sides --names 'day 0, day 2' a.crs b.crs)" "day 0|day 2"
    for name in a b; do chromdom cat -q liver=$name.crs -o liver-$name.crs; done
    same "$(sides liver-a.crs b.crs)" "liver|b.crs"
    same "$(sides liver-a.crs liver-b.crs)" "liver-a.crs|liver-b.crs"
    same "$(sides --by state,significant liver-a.crs)" "state|significant"
    for names in a a,a 'a,' a,b,c; do fails 2 "two different names" chromdom compare --names "$names" both.crs; done

    chromdom compare --table changes both.crs >changes.tsv 2>said
    grep -F 'liver against brain: 3 compared' said
    grep '1 change from liver to brain.*count and no test.*chromdom diff' said
    chromdom compare -q both.crs >agreement.tsv
    chromdom report -q both.crs changes.tsv agreement.tsv -o page.html
    grep -qF 'From liver (rows) to brain (columns)' page.html
    same "$(grep -o 'a count and no test' page.html | wc -l)" 2
    cut -f 1-7 changes.tsv >nameless.tsv
    chromdom report -q both.crs nameless.tsv | grep -c 'Changes of state'
}

@test "swapping the sides changes neither agreement nor kappa, even where matchings tie" {
    for seed in {1..12}; do
        for side in 1 2; do
            awk -v seed="$seed$side" -v side=$side 'BEGIN {
                srand(seed); print "state"
                for (i = 0; i < 9; i++) print (i && rand() < 0.15) ? "NA" : side + int(rand() * (2 + side)) }' | table $side.crs
        done
        same "$(compared --match 1.crs 2.crs | cut -d' ' -f 1-6,8-9)" \
            "$(compared --match 2.crs 1.crs | awk '{ print $1, $2, $3, $4, $8, $9, $5, $6 }')"
    done
}

@test "--samples passes over the others, wherever they stand" {
    table four.crs <<<$'sample state\nA 4\nB 1\nB 1\nB 2\nC 4\nD 1\nD 2\nD 2'
    same "$(compared --samples D,B --table domains four.crs | cut -d' ' -f1,3-5,15)" $'D 0 1 1 1:1\nD 1 3 2 1:1,2:1'
    same "$(chromdom compare -q --samples B,D --stream four.crs | chromdom view | column_of changed | xargs)" "0 1 0"
}
