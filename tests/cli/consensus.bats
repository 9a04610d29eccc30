#!/usr/bin/env bats
# consensus: states and confidence against formulas, and against replicates that it has not seen.
load helpers

# coins BINS SAMPLE...: each bin has its own chance of state 2, drawn evenly between 0 and 1. By
# Laplace's rule of succession, a state that k of n samples show comes next with (k + 1) / (n + 2).
coins() {
    awk -v bins="$1" -v names="${*:2}" -v OFS='\t' 'BEGIN {
        srand(1)
        for (i = 0; i < bins; i++) chance[i] = rand()
        print "sample", "chrom", "start", "end", "state"
        for (s = 1; s <= split(names, name, " "); s++)
            for (i = 0; i < bins; i++) print name[s], "chr1", i * 200, i * 200 + 200, 1 + (rand() < chance[i])
    }' | chromdom import -q
}

# by_letter SAMPLE...: a design in which a name's first letter is its condition.
by_letter() {
    printf 'sample\tcondition\n'
    for name; do printf '%s\t%s\n' "$name" "${name:0:1}"; done
}

# spelled SAMPLE=STATES...: bins with a digit for each state, and a dot for none.
spelled() {
    printf '%s\n' "$@" | awk -F= -v OFS='\t' '
        NR == 1 { print "sample", "chrom", "start", "end", "state" }
        { for (i = 0; i < length($2); i++) {
              state = substr($2, i + 1, 1)
              print $1, "chr1", i * 200, i * 200 + 200, state == "." ? "NA" : state } }' | chromdom import -q
}

# mean_confidence CONDITION <STREAM
mean_confidence() {
    chromdom select -q --where "$1" | chromdom view --no-header -c confidence |
        awk '{ sum += $1 } END { print sum / NR }'
}

only() { chromdom select -q --where "sample in ($1)" "$2"; }

values() { chromdom view --no-header -c "$1"; }

# rated SEEN UNSEEN STREAM: for each record, the confidence and whether the unseen sample agrees.
rated() {
    paste <(only "$1" "$3" | chromdom consensus -q | values state,confidence) <(only "$2" "$3" | values state) |
        awk '$1 != "NA" && $3 != "NA" { print $2, $1 == $3 }'
}

# replicated_at LEVEL <RATED
replicated_at() {
    awk -v level="$1" '($1 - level) ^ 2 <= 0.05 ^ 2 { n++; sum += $2 } END { print n < 200 ? "few" : sum / n }'
}

# domains BINS SAMPLE...: three states, seen through noise with a bias of its own at each site. The
# model knows nothing of the bias. Sample w has three times the noise, and m lacks the second mark.
domains() {
    awk -v bins="$1" -v names="${*:2}" -v OFS='\t' '
        function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.2831853 * rand()) }
        BEGIN {
            srand(2)
            for (i = 0; i < bins; i++) {
                if (rand() < 0.1) state = int(3 * rand())
                bias = 0.8 * bias + 0.25 * normal()
                x[i] = 2 * (state == 1) + bias; y[i] = 2 * (state == 2) - bias
                print state + 1 >"truth"
            }
            print "sample", "chrom", "start", "end", "x", "y"
            for (s = 1; s <= split(names, name, " "); s++)
                for (i = 0; i < bins; i++) {
                    noise = name[s] == "w" ? 3 : 1
                    print name[s], "chr" 1 + int(i / 9000), i % 9000 * 200, i % 9000 * 200 + 200,
                        x[i] + noise * normal(), name[s] == "m" ? "NA" : y[i] + noise * normal()
                }
        }' | chromdom import -q
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    domains 12000 a b c w m >signal.crs
    cat >model.json <<'END'
{"format": 1, "states": 3, "initial": [0.4, 0.3, 0.3], "labels": ["empty", "ex", "why"],
 "transition": [[0.94, 0.03, 0.03], [0.03, 0.94, 0.03], [0.03, 0.03, 0.94]],
 "emissions": [{"plugin": "gaussian", "columns": ["x", "y"],
                "parameters": {"mean": [[0, 0], [2, 0], [0, 2]], "variance": [[1, 1], [1, 1], [1, 1]]}}]}
END
    chromdom decode -q --model model.json signal.crs -o decoded.crs
    chromdom select -q -c state,label decoded.crs -o states.crs
}

before_test() { ln -s "$BATS_FILE_TMPDIR"/* .; }

@test "the confidence follows Laplace's rule, in groups of one, two and four" {
    coins 10000 a1 a2 b1 b2 b3 b4 c1 >coins.crs
    by_letter a1 a2 b1 b2 b3 b4 c1 >design.tsv
    chromdom consensus --design design.tsv coins.crs -o consensus.crs 2>said
    near "$(mean_confidence 'sample==a and agreeing==2' <consensus.crs)" 0.75 0.015
    near "$(mean_confidence 'sample==a and agreeing==1' <consensus.crs)" 0.5 0.025
    near "$(mean_confidence 'sample==b and agreeing==4' <consensus.crs)" 0.833 0.015
    near "$(mean_confidence 'sample==b and agreeing==3' <consensus.crs)" 0.667 0.025
    near "$(mean_confidence 'sample==c' <consensus.crs)" 0.667 0.015
    grep 'c has only one sample, so its confidence is learnt from the replicates of the other groups' said
    same "$(only c consensus.crs | values state)" "$(only c1 coins.crs | values state)"

    chromdom consensus -q --design design.tsv --per-sample coins.crs -o each.crs
    near "$(mean_confidence 'sample==b2 and agreeing==1' <each.crs)" 0.333 0.025
    same "$(values sample,start,state <each.crs)" "$(values sample,start,state <coins.crs)"
}

# On 12,000 bins, the share at one level varies by 0.02 with the seed alone.
@test "two replicates foretell a third, with posteriors and without" {
    slow_test
    rm truth
    domains 72000 a b c | chromdom decode -q --model model.json -o long.crs
    chromdom select -q -c state long.crs -o long-states.crs
    for stream in long.crs long-states.crs; do
        { rated a,b c $stream; rated a,c b $stream; rated b,c a $stream; } >rated.txt
        for level in 0.6 0.7 0.8 0.9; do near "$(replicated_at $level <rated.txt)" $level 0.05; done
        # The Brier score beats that of the best constant by a tenth.
        between "$(awk '{ loss += ($1 - $2) ^ 2; sum += $2 } END { print loss / (sum - sum ^ 2 / NR) }' rated.txt)" 0 0.9
    done
}

@test "the consensus is nearer the truth than any replicate, despite a weak one or a lacking mark" {
    wrong() { values state | paste - truth | awk '$1 != $2 { n++ } END { print n }'; }
    best=$(for sample in a b; do only $sample decoded.crs | wrong; done | sort -n | head -1)
    for samples in a,b a,b,w a,b,m; do
        between "$(only $samples decoded.crs | chromdom consensus -q | wrong)" 1 "$best"
    done
}

@test "a replicate that lacks a mark takes no state away, and is not what the confidence is for" {
    only a,m decoded.crs | chromdom consensus 2>said | values state >found
    grep 'm has only 1 of 2 marks' said
    near "$(grep -c 3 found)" "$(grep -c 3 truth)" 400
    near "$(rated a,b,m c decoded.crs | awk '{ sum += $1 - $2 } END { print sum / NR }')" 0 0.02
}

@test "a replicate that is unsure of its states is named, and the consensus does not follow it" {
    # Sample u has the states of a, but takes half of state 2 for state 1, with even odds.
    only a decoded.crs | values start,state | awk -v OFS='\t' '
        NR == 1 { print "sample", "chrom", "start", "end", "state", "posterior_1", "posterior_2" }
        { place = "chr1" OFS NR * 200 OFS NR * 200 + 200; two = $2 == 2; lost = two && int(NR / 40) % 2
          print "a", place, 1 + two, two ? 0.02 : 0.98, two ? 0.98 : 0.02
          print "u", place, 1 + two - lost, two ? 0.5 : 0.8, two ? 0.5 : 0.2 }' | chromdom import -q -o unsure.crs
    chromdom consensus unsure.crs 2>said | values state >found
    grep 'u is .* times as unsure' said
    same "$(cat found)" "$(only a unsure.crs | values state)"
}

@test "neither the order of the samples nor the threads change the result" {
    for sample in w c a; do only $sample decoded.crs >$sample.crs; done
    chromdom cat -q w.crs c.crs a.crs | chromdom consensus -q -t 1 | chromdom view >first.tsv
    only a,c,w decoded.crs | chromdom consensus -q -t 3 | chromdom view | cmp - first.tsv
}

@test "given posteriors count as computed ones, and segments as their bins" {
    only a,b decoded.crs | chromdom consensus -q | chromdom view >computed.tsv
    only a,b decoded.crs | chromdom decode -q --posteriors | chromdom select -q --drop x,y |
        chromdom consensus 2>said | chromdom view | cmp - computed.tsv
    grep 'all 2 samples are taken as replicates' said
    only a,b states.crs | chromdom consensus -q | chromdom view >bins.tsv
    only a,b states.crs | chromdom segment | chromdom consensus -q | chromdom view | cmp - bins.tsv
    exits 1 cmp -s bins.tsv computed.tsv
}

@test "a state that all show is kept, and a replicate with no state has no say" {
    spelled a=1112.2.31 b=111222..1 c=11122...1 | chromdom consensus -q -o consensus.crs 2>said
    same "$(values state,agreeing <consensus.crs | xargs)" "1 3 1 3 1 3 2 3 2 2 2 2 NA 0 3 1 1 3"
    same "$(chromdom select -q --where 'confidence==NA' consensus.crs | values start,label)" $'1200\tno-data'
    grep 'rough, since it is learnt from only 7 records' said
}

@test "three records that agree cannot give more confidence than Laplace's four in five" {
    between "$(spelled a=112 b=112 | chromdom consensus -q 2>/dev/null | values confidence | sort | tail -1)" 0.5 0.8
}

@test "with no replicates at all, the states stay and the confidence is missing" {
    by_letter a b >design.tsv
    spelled a=1122 b=2221 | chromdom consensus -q --design design.tsv 2>said | values sample,state,confidence >found
    same "$(xargs <found)" "a 1 NA a 1 NA a 2 NA a 2 NA b 2 NA b 2 NA b 2 NA b 1 NA"
    same "$(grep -c 'no replicates to learn from' said)" 2
}

@test "the table counts how each state is answered" {
    spelled a=11112223. b=111223333 >pair.crs
    same "$(chromdom consensus -q --table pair.crs 2>/dev/null | cut -f 2,6,7,9 | xargs)" \
        "state replicated confused_with confused 1 0.8571428571 2 0.1428571429 2 0.4 3 0.4 3 0.5 2 0.5 all 0.625 NA NA"
    chromdom consensus -q --table --per-sample pair.crs 2>/dev/null >each.tsv
    same "$(awk '$2 == 1 { print $1, $4, $6 }' each.tsv | xargs)" "a 4 0.75 b 3 1"

    chromdom consensus -q --table states.crs | awk '$2 == 3' | cut -f 4,5 >row
    chromdom consensus -q states.crs -o consensus.crs
    same "$(cut -f 1 row)" "$(values label <consensus.crs | grep -c why)"
    near "$(cut -f 2 row)" "$(mean_confidence 'state==3' <consensus.crs)" 1e-5
}

@test "groups keep the model and the design that their samples share" {
    printf '%s\n' sample,tissue,batch,lab a,liver,1,x b,liver,2,x c,brain,1,y w,brain,1,y m,,1,y >design.csv
    fails 1 'their design has tissue, batch, lab' chromdom consensus --design design.csv states.crs -o none.crs
    chromdom consensus -q --design design.csv --by tissue states.crs -o consensus.crs 2>said
    grep 'left out m, which has no tissue' said
    same "$(chromdom view --format header consensus.crs | jq -c '[.samples, .design]')" \
        '[["liver","brain"],{"tissue":["liver","brain"],"batch":["","1"],"lab":["x","y"]}]'
    same "$(chromdom view --format model consensus.crs)" "$(chromdom view --format model decoded.crs)"
    same "$(only liver consensus.crs | values state,confidence)" \
        "$(only a,b states.crs | chromdom consensus -q | values state,confidence)"
    same "$(chromdom compare -q consensus.crs | column_of records)" 12000
    chromdom evaluate -q consensus.crs | grep -w brain
    chromdom report -q consensus.crs | grep -c liver
    fails 1 'run decode first' chromdom consensus signal.crs -o none.crs
}

@test "each segment gets the mean of its bins' confidence, to three decimals" {
    only a,b decoded.crs | chromdom consensus -q -o consensus.crs
    values chrom,state,confidence <consensus.crs | awk '
        NR > 1 && $1 $2 != last { print sum / n; sum = n = 0 }
        { last = $1 $2; sum += $3; n++ } END { print sum / n }' >expected
    chromdom segment consensus.crs | values confidence | paste - expected >both
    same "$(awk 'NF != 2 || length($1) > 5 || ($1 - $2) ^ 2 > 0.00051 ^ 2' both)" ""
    same "$(chromdom segment -c confidence,agreeing consensus.crs | chromdom view | head -1 | cut -f 7-)" \
        $'size\tagreeing\tconfidence'
    chromdom segment --by agreeing consensus.crs | chromdom view | exits 1 grep confidence
}

@test "genes are matched by place and name, also where a sample lacks some" {
    printf '%s\n' sample,chrom,start,end,strand,gene,state a,chr1,10,50,+,G1,1 a,chr1,70,90,-,G2,2 \
        a,chr2,5,25,+,G3,1 b,chr1,70,90,-,G2,2 b,chr2,5,25,+,G3,1 b,chr2,40,80,+,G4,2 >genes.csv
    same "$(chromdom import -q genes.csv | chromdom consensus -q 2>/dev/null | values gene,state,agreeing | xargs)" \
        "G1 1 1 G2 2 2 G3 1 2 G4 2 1"
}

@test "on real CUT&Tag, 75 to 85% of the bins at 0.8 replicate in the third sample" {
    need_data
    slow_test
    folder=$DATA/cuttag_3x2x3
    chromdom bin -q --sheet "$folder/sheet.tsv" --sizes "$folder/mm10.chr1.sizes" --regions "$folder/region.bed" |
        chromdom train -q -k 5 --restarts 1 | chromdom decode -q -o cuttag.crs
    for name in C_rep T_rep; do
        rated ${name}1,${name}2 ${name}3 cuttag.crs
        rated ${name}1,${name}3 ${name}2 cuttag.crs
        rated ${name}2,${name}3 ${name}1 cuttag.crs
    done >rated.txt
    near "$(replicated_at 0.8 <rated.txt)" 0.8 0.05
}
