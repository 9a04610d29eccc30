# Choosing the number of states. tests/studies/trials_states.py measures how often it is right.
load helpers

# chain SEED STAY STATES RECORDS: a simulated state from 0, and three normal deviates, on each line.
chain() {
    awk -v seed="$1" -v stay="$2" -v states="$3" -v records="$4" '
        function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand()) }
        BEGIN { srand(seed); for (i = 0; i < records; i++) {
            if (rand() >= stay) state = int(states * rand())
            print state + 0, normal(), normal(), normal() } }'
}

# Three states of log-normal marks, which correlate within a state.
skewed() {
    chain 1 0.9 3 2000 | awk 'BEGIN { print "a\tb" }
        { print exp(($2 + $4) / 3 + 1.5 * ($1 == 1)) "\t" exp(($3 + $4) / 3 + 1.5 * ($1 == 2)) }' |
        chromdom import -q
}

chosen() { chromdom view --format fits | awk -F'\t' '$9 == 1 { print $1 }'; }

@test "skew costs BIC further states, and not the default, at any number of threads" {
    skewed >in.crs
    chromdom train -k 1-5 -t 1 in.crs 2>said >one.crs
    same "$(chosen <one.crs)" 3
    exits 1 grep warning said
    same "$(chromdom view --format model one.crs | jq -c '[.criterion, .none_found]')" '["persistence",null]'
    chromdom train -q -k 1-5 -t 3 in.crs | cmp - one.crs
    between "$(chromdom train -q -k 1-5 --criterion bic in.crs | chromdom view --format model | jq .states)" 4 5
}

@test "the count owes nothing to the end of the range" {
    skewed >in.crs
    counted() { chromdom train -q -k "$1" --restarts 1 --max-iter 2 in.crs | chromdom view --format fits | column_of persistence | head -4; }
    same "$(counted 1-12)" "$(counted 1-4)"
}

@test "real genes: the seed moves the count by one at most, and the spread is told" {
    slow_test
    need_data
    gzip -dc "$DATA/human_3cells/genes.hg19.tsv.gz" | cut -f 1-4,10-13 | chromdom import -q -o in.crs
    for seed in 1 2 8; do
        chromdom train --seed $seed -k 1-10 --restarts 1 --max-iter 1 in.crs 2>>said | chromdom view --format model
    done >models
    between "$(jq -s 'map(.states) | max - min' models)" 0 1
    grep -F 'the count of states is not sharp' said
}

@test "states that do not last are counted by their valleys, and logged counts have none" {
    same "$(chain 2 0 2 600 | awk 'BEGIN { print "x" } { print 8 * $1 + $2 }' | chromdom import -q |
        chromdom train -q -k 1-3 --mixture | chosen)" 2
    same "$(chain 2 0 1 2000 | awk 'BEGIN { print "x" } { print log(1 + int(exp(1 + $2 / 2))) }' |
        chromdom import -q | chromdom cluster -q -k 1-4 -n 2 | column_of chosen | xargs)" '1 0 0 0'
}

@test "a curve in a persistent predictor is one regression, and two slopes are two" {
    regression() {
        chain 3 0.9 2 2000 | awk "BEGIN { print \"x\ty\" } { $1; print x \"\t\" y + \$3 / 2 }" |
            chromdom import -q | chromdom train -q -k 1-3 --restarts 4 -e 'regression:y~x' | chosen
    }
    # shellcheck disable=SC2016 # the fields are awk's
    same "$(regression 'x = 2 * $1 + $2; y = x * x / 2') $(regression 'x = $2; y = $1 * x')" '1 2'
}

@test "at an end of the range none is found, and the message, table, model and report say so" {
    skewed >in.crs
    while read -r range criterion states advice; do
        chromdom train -k "$range" --criterion "$criterion" in.crs 2>said >out.crs
        grep -q "warning: no number of states was found.*$advice" said
        exits 1 grep chosen said
        same "$(chosen <out.crs)" ''
        chromdom view --format fits out.crs | grep -q "^$states	.*none found.*$advice"
        same "$(chromdom view --format model out.crs | jq -c "[.states, (.none_found | contains(\"$advice\"))]")" "[$states,true]"
        chromdom decode -q out.crs | chromdom report -q -o page.html
        grep -q "No number of states was found.*$advice" page.html
    done <<END
1-2 persistence 2 -k 1-6
1-3 persistence 3 -k 1-6
3-4 persistence 3 -k 1-4
1-3 bic 3 -k 1-6
1-2 held-out 2 -k 1-4
END
    same "$(chromdom train -q --init out.crs in.crs | chromdom view --format model | jq .none_found)" null
}

@test "a hundred records are too few to count, so none is found where BIC sees more" {
    chain 5 0.6 2 100 | awk 'BEGIN { print "x" } { print $2 * (1 + 9 * $1) }' | chromdom import -q -o few.crs
    fails 0 'no number of states was found: 100 records are too few' chromdom train -k 1-3 few.crs -o out.crs
    same "$(chosen <out.crs)" ''
    same "$(chromdom view --format model out.crs | jq .states)" 2
}

@test "--among takes each size's likeliest fit off the floor, and notices a larger model that fits worse" {
    skewed >in.crs
    for k in 1 2 3 4; do chromdom train -q -k $k --save $k.json in.crs >/dev/null; done
    jq '.log_likelihood -= 5' 3.json >poor.json
    jq '.log_likelihood += 5 | .on_floor = true' 3.json >floor.json
    chromdom train --among={1,2,poor,floor,3,4}.json in.crs 2>said >out.crs
    grep -q 'that of 3.json' said
    same "$(chromdom view --format fits out.crs)" "$(chromdom train -q -k 1-4 in.crs | chromdom view --format fits)"

    # The held-out likelihood is that of the whole stream, but for the cuts between its parts.
    near "$(chromdom train -q --among={1,2}.json --criterion held-out in.crs | chromdom view --format model |
        jq '.fits[0].held_out')" "$(jq .log_likelihood 1.json)" 1e-4

    jq ".log_likelihood = $(jq .log_likelihood 3.json) - 1" 4.json >worse.json
    same "$(chromdom train --among={1,2,3,worse}.json in.crs 2>said | chosen)" ''
    grep -q '4 states fit worse than 3.*--restarts' said

    jq '.records += 1' 2.json >other.json
    jq 'del(.means)' 2.json >bare.json
    fails 1 'other.json: the model has other emissions' chromdom train --among={1,other}.json in.crs
    fails 1 'no record of its fit' chromdom train --among={1,bare}.json in.crs
    fails 2 'takes no -k' chromdom train --among 1.json -k 2 in.crs
}

# Two replicates of three states, each with noise of its own. The second lacks the first 100 bins.
replicates() {
    chain 4 0.9 3 1500 >truth
    for sample in 1 2; do
        awk -v sample=$sample 'BEGIN { if (sample == 1) print "sample\tchrom\tstart\tend\tx" }
            sample == 1 || NR > 100 { print "s" sample, "chr1", 200 * NR, 200 * NR + 200, 4 * $1 + $(1 + sample) }' OFS='\t' truth
    done | chromdom import -q
}

@test "replicates support the true states, and their agreement is the worst pair's kappa" {
    replicates >bins.crs
    fails 1 'have no condition' chromdom train -k 1-2 --criterion replicates bins.crs
    fails 1 'not bins' chromdom train -k 1-2 --criterion replicates <(skewed)
    chromdom cat -q --design <(printf 'sample\tcondition\ns1\ta\ns2\ta\n') bins.crs |
        chromdom train -k 2-5 -e gaussian --criterion replicates 2>said >out.crs
    same "$(chosen <out.crs)" 3
    grep -q 'replicates support 3 states$' said
    expected=$(chromdom decode -q --method posterior out.crs | chromdom select -q -c state | chromdom view | awk -F'\t' '
        NR == 1 { for (c = 1; c <= NF; c++) at[$c] = c; next }
        $1 == "s1" { first[$at["start"]] = $at["state"]; next }
        { n[first[$at["start"]], $at["state"]]++ }
        END { least = 1; for (a = 1; a <= 3; a++) for (b = 1; b < a; b++) {
            all = n[a, a] + n[b, b] + n[a, b] + n[b, a]; share = (2 * n[a, a] + n[a, b] + n[b, a]) / (2 * all)
            chance = share ^ 2 + (1 - share) ^ 2; kappa = ((n[a, a] + n[b, b]) / all - chance) / (1 - chance)
            if (kappa < least) least = kappa }
        print least }')
    near "$(chromdom view --format model out.crs | jq '.fits[1].agreement')" "$expected" 1e-5
}

@test "a state's best match is the one whose probabilities correlate most with its own" {
    # By hand: (0.1, 0.2, 0.3) is half of (0.2, 0.4, 0.6), and (0.9, 0.1, 0.1) correlates with
    # (0.8, 0.5, 0.2) at sqrt(3) / 2.
    echo '{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": [[0.5, 0.5], [0.5, 0.5]],
        "emissions": [{"plugin": "bernoulli", "columns": ["a", "b", "c"],
            "parameters": {"probability": [[0.1, 0.2, 0.3], [0.9, 0.1, 0.1]]}}],
        "means": {"a": [0.1, 0.9], "b": [0.2, 0.1], "c": [0.3, 0.1]},
        "fits": [{"states": 3, "means": {"c": [0.2, 0.2, 0.6], "a": [0.8, 0.1, 0.2], "b": [0.5, 0.3, 0.4]}}]}' >model.json
    printf 'a\tb\tc\n0\t1\t1\n1\t0\t0\n' | chromdom import -q | chromdom decode -q --model model.json |
        chromdom view --format matches >matches.tsv
    same "$(column_of match <matches.tsv | xargs)" '3 1'
    near "$(column_of correlation <matches.tsv | head -1)" 1 1e-9
    near "$(column_of correlation <matches.tsv | tail -1)" 0.8660254 1e-6
    near "$(column_of distance <matches.tsv | head -1)" 0.2160247 1e-6
    skewed | chromdom train -q -k 2 -o one.crs
    fails 1 "no other fits" chromdom view --format matches one.crs
}

@test "missing values and a handful of records still get an answer" {
    same "$(skewed | chromdom view | awk -v OFS='\t' 'NR > 1 && NR % 7 == 0 { $1 = "NA" }
        { print $0, (NR == 1 ? "rare" : NR > 1800 ? $2 + NR % 5 : "NA") }' | chromdom import -q |
        chromdom train -q -k 1-4 --restarts 2 | chosen)" 3
    printf 'x\ty\n1.5\t1.1\n2.5\t4\n9\t3\n4\t8\n' | chromdom import -q -o few.crs
    for emission in gaussian 'regression:y~x'; do
        same "$(chromdom train -q -k 1-2 -e "$emission" few.crs | chromdom view --format model | jq .states)" 1
    done
}
