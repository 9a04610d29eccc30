#!/usr/bin/env bats
load helpers

MARKS=H3K4me2,H3K4me3,H3K27me3,H3K9me3,H3K36me3

mouse() { chromdom import -q "$DATA/mesc_7marks/genes.mm9.tsv.gz"; }

model() { chromdom view --format model | jq -c "$1"; }

# Simulated: two states that take turns every 25 rows, in a real, a count and a 0/1 column.
simulated() {
    awk -v rows="${1:-2000}" 'BEGIN {
        srand(1); OFS = "\t"; print "chrom", "start", "end", "real", "count", "flag"
        for (i = 0; i < rows; i++) {
            s = int(i / 25) % 2; at = i % 50000
            print "chr" int(i / 50000), at * 200, at * 200 + 200, 5 * s + rand() + rand() + rand(),
                int(rand() * (3 + 20 * s)), (rand() < 0.1 + 0.8 * s)
        }
    }' | chromdom import -q
}

column_stream() { printf '%s\n' x "$@" | chromdom import -q; }

@test "the mouse table reaches the reference optimum with 3 states, from any seed" {
    slow_test
    need_data
    mouse >genes.crs
    for seed in 1 2 3 4 5; do
        chromdom train -q -k 3 -e "gaussian:$MARKS" --seed $seed --save model.json genes.crs -o trained.crs
        near "$(jq .log_likelihood model.json)" -885454.03 0.01
        same "$(jq -c .labels model.json)" '["null","non-active","active"]'
    done
}

@test "the mouse table's states hold the Hox and olfactory genes" {
    need_data
    mouse | chromdom train -q -k 3 -e "gaussian:$MARKS" -o trained.crs
    chromdom decode trained.crs | chromdom view -c symbol,label --no-header >viterbi.tsv
    count() { awk -v gene="$1" -v label="$2" '$(NF - 1) ~ gene && $NF == label' viterbi.tsv | wc -l; }
    same "$(count . active) $(count . non-active) $(count . null)" "7902 5757 3825"
    same "$(count '^Hox[a-d]' non-active) $(count ^Olfr null)" "36 829"
    chromdom decode --method posterior trained.crs | chromdom view -c symbol,label --no-header >posterior.tsv
    near "$(paste viterbi.tsv posterior.tsv | awk '{ n += $(NF / 2) == $NF } END { print n / NR }')" 0.996 0.0005
}

@test "the mouse table with 2 states is active and non-active, and random starts find other optima" {
    slow_test
    need_data
    mouse >genes.crs
    chromdom train -q -k 2 -e "gaussian:$MARKS" genes.crs | chromdom decode -o decoded.crs
    near "$(model .log_likelihood <decoded.crs)" -909154.08 0.01
    same "$(chromdom view decoded.crs | column_of state | sort | uniq -c | awk '{ print $1 }' | sort -n | xargs)" "7911 9573"
    chromdom train -q -k 2 -e "gaussian:$MARKS" --init random --restarts 100 --save model.json genes.crs >/dev/null
    same "$(jq '.starts | length' model.json)" 100
    near "$(jq '.starts | max' model.json)" "$(jq .log_likelihood model.json)" 0
    near "$(jq .log_likelihood model.json)" -905263.99 0.01 # hmmlearn scores this model the same
}

@test "earthquake counts and response times reach their published fits" {
    need_data
    chromdom import -q "$DATA/classic/earthquakes.tsv" | chromdom train -q -k 1-4 --criterion bic -e poisson:count --save model.json >/dev/null
    near "$(jq '.fits[1].log_likelihood' model.json)" -341.8787 0.0002
    near "$(jq '.fits[2].log_likelihood' model.json)" -328.5275 0.0002
    near "$(jq '.fits[2].bic' model.json)" "$(awk 'BEGIN { print -328.5275 - 11 / 2 * log(107) }')" 0.001
    chromdom import -q "$DATA/classic/earthquakes.tsv" | chromdom train -q -k 3 -e poisson:count --save model.json >/dev/null
    rates=(13.134 19.713 29.710)
    for k in 0 1 2; do near "$(jq ".emissions[0].parameters.rate[$k][0]" model.json)" "${rates[k]}" 0.002; done
    chromdom import -q "$DATA/classic/speed.tsv" | chromdom train -q -k 2 -e gaussian:rt --save model.json >/dev/null
    near "$(jq .log_likelihood model.json)" -88.7306 0.0002
    near "$(jq '.emissions[0].parameters.mean[0][0]' model.json)" 5.510 0.001
    near "$(jq '.emissions[0].parameters.mean[1][0]' model.json)" 6.385 0.001
}

@test "ChromHMM's sample data reach its likelihood with default settings" {
    slow_test
    sample=/usr/share/doc/chromhmm/examples/SAMPLEDATA_HG18
    [ -d $sample ] || skip "chromhmm-example is not installed"
    between "$(chromdom import -q --format chromhmm $sample | chromdom train -q -k 10 | model .log_likelihood)" -742608.5 0
}

@test "with no -e each column gets the plugin that suits it, and train says so" {
    simulated | chromdom train -k 2 --save model.json 2>said >/dev/null
    same "$(jq -c '[.emissions[] | .plugin, .columns[]]' model.json)" '["bernoulli","flag","enrichment","count","gaussian","real"]'
    grep -q 'using enrichment:count' said
    near "$(jq '.transition[0][1]' model.json)" 0.04 0.002
}

@test "persistence, BIC and the held-out likelihood all choose the simulated number of states" {
    slow_test
    echo '{"format": 1, "states": 3, "initial": [0.4, 0.3, 0.3],
        "transition": [[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]], "emissions": [{"plugin": "gaussian",
        "columns": ["x"], "parameters": {"mean": [[0], [3], [6]], "variance": [[1], [1], [1]]}}]}' >true.json
    chromdom simulate -q --model true.json -n 6000 -o data.crs
    for criterion in persistence bic held-out; do
        chromdom train -k 1-5 -e gaussian:x --criterion $criterion --save model.json data.crs 2>said >/dev/null
        same "$(jq -c '[.states, .records, (.fits | length)]' model.json)" '[3,6000,5]'
        grep -Eq '^ +3 .*chosen' said
    done
    same "$(jq '.fits[1].held_out < .fits[2].held_out' model.json)" true
}

@test "output is identical at 1, 2 and 7 threads, and with records on disk" {
    slow_test
    simulated 150000 >data.crs
    for options in '-t 1' '-t 2' '-t 7' '--memory 100K'; do
        # shellcheck disable=SC2086
        chromdom train -q -k 3 --max-iter 12 $options data.crs 2>/dev/null |
            chromdom decode --posteriors ${options/--memory*/} | chromdom lrt -q -n 5 --fdr 0.2 ${options/--memory*/} | cksum
    done >sums
    same "$(sort -u sums | wc -l)" 1
}

@test "--max-iter 0 scores a model unchanged, and --tolerance 0 runs every iteration" {
    echo '{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.2, 0.8]],
        "emissions": [{"plugin": "poisson", "columns": ["x"], "parameters": {"rate": [[5], [1]]}}]}' >start.json
    column_stream 0 2 | chromdom train -q --init start.json --max-iter 0 --save scored.json >/dev/null
    same "$(jq -c '[.transition, .emissions[0].parameters]' scored.json)" "$(jq -c '[.transition, .emissions[0].parameters]' start.json)"
    paths='a = exp(-5); b = exp(-1); print log(.5 * (a * (.9 * a * 12.5 + .1 * b / 2) + b * (.2 * a * 12.5 + .8 * b / 2)))'
    near "$(jq .log_likelihood scored.json)" "$(awk "BEGIN { OFMT = \"%.12g\"; $paths }")" 1e-9
    same "$(column_stream 0 2 7 6 0 | chromdom train -q --init start.json -e poisson:x --tolerance 0 --max-iter 300 | model '[.iterations, .converged]')" '[300,false]'
}

@test "a killed fit resumes from its checkpoint" {
    simulated >data.crs
    "$WATCH_PROGRAM" train -q -k 2 -e gaussian:real --tolerance 0 --max-iter 1e9 --checkpoint saved.json data.crs -o never.crs 3>&- &
    for _ in $(seq 200); do [ -e saved.json ] || sleep 0.05; done
    kill -KILL $!
    exits 137 wait $!
    same "$(ls -Am)" "data.crs, saved.json"
    near "$(chromdom train -q --init saved.json data.crs | model .log_likelihood)" \
        "$(chromdom train -q -k 2 -e gaussian:real data.crs | model .log_likelihood)" 0.001
}

@test "constant and empty columns are named and left out" {
    printf 'a\tzeros\tnone\n1.5\t0\tNA\n2.5\t0\tNA\n9.5\t0\tNA\n8\t0\tNA\n' | chromdom import -q -o data.crs
    chromdom train -q -k 2 -e gaussian:a,zeros,none data.crs 2>said | model '.emissions[0].columns' >columns
    same "$(cat columns)" '["a"]'
    grep -q "'zeros' is 0 in every record" said
    grep -q "'none' has no values" said
    fails 1 "no column varies" chromdom train -k 1 -e gaussian:zeros data.crs
}

@test "more states than the data has gives a valid model and a warning" {
    column_stream 0 0 0 9 9 9 >data.crs
    for plugin in gaussian poisson negbin; do
        chromdom train -q -k 5 -e $plugin --save model.json data.crs 2>"said.$plugin" | chromdom decode | chromdom view >states
        same "$(jq '[.. | select(. == null)] | length' model.json)" 0
        [ "$(column_of state <states | sed -n 1p)" != "$(column_of state <states | sed -n 6p)" ]
    done
    grep -q floor said.gaussian
    fails 1 "7 states need at least as many records" chromdom train -k 7 data.crs
}

@test "one wild value, and 600 marks, need no option" {
    awk 'BEGIN { srand(2); print "x"; for (i = 0; i < 200; i++) print i == 77 ? 1e4 : rand() + (i >= 100) * 3 }' |
        chromdom import -q | chromdom train -q -k 2 2>/dev/null | chromdom decode --posteriors | chromdom view >wild.tsv
    exits 1 grep NA wild.tsv
    awk 'BEGIN { srand(3); for (i = -1; i < 200; i++) for (m = 0; m < 600; m++)
        printf "%s%s", i < 0 ? "m" m : rand() + int(i / 50) % 2 * 2, m < 599 ? "\t" : "\n" }' |
        chromdom import -q | chromdom train -q -k 2 | chromdom decode | chromdom view >wide.tsv
    same "$(column_of state <wide.tsv | uniq -c | xargs)" "50 1 50 2 50 1 50 2"
}

@test "train refuses what it cannot do, and says why" {
    simulated >data.crs
    chromdom train -q -k 2 -e gaussian:real --save model.json data.crs >/dev/null
    fails 2 "how many states" chromdom train data.crs
    fails 2 "from 1 to 1024" chromdom train -k 5000 data.crs
    fails 2 "rising range" chromdom train -k 4-2 data.crs
    fails 2 "takes no --distance" chromdom train -k 2 --mixture --distance 5 data.crs
    fails 2 "--distance expects a number" chromdom train -k 2 --distance far data.crs
    fails 2 "would count twice" chromdom train -k 2 -e gaussian -e poisson:count data.crs
    fails 2 "-k differs" chromdom train -k 3 --init model.json data.crs
    fails 2 "-e differs" chromdom train -e gaussian:count --init model.json data.crs
    fails 2 "takes no --restarts" chromdom train --restarts 2 --init model.json data.crs
    fails 2 "cannot both go" chromdom train -k 2 --save x -o x data.crs
    fails 1 "cannot write nowhere/model.json" chromdom train -k 2 --save nowhere/model.json data.crs
    fails 1 "at chr0:0, but poisson needs counts" chromdom train -k 2 -e poisson:real data.crs
    fails 1 "run binarize first" chromdom train -k 2 -e bernoulli:count data.crs
    fails 1 "holds inf at record 2" chromdom train -k 1 <(column_stream 1.5 Inf 2)
    fails 1 "need records with coordinates" chromdom train -k 2 --distance 100 <(column_stream 1.5 3 2)
    fails 1 "needs records with coordinates" chromdom train -k 2 --distance auto <(column_stream 1.5 3 2)
    fails 1 "needs at least 100" chromdom train -k 1-2 --criterion held-out <(column_stream 1.5 3 2)
    fails 1 "no records" chromdom train -k 2 <(chromdom select -q --where 'count<0' data.crs)
}

@test "decode matches columns by name, and refuses another bin width" {
    simulated >data.crs
    chromdom train -q -k 2 -e gaussian:real,count --save model.json data.crs | chromdom decode | chromdom view | column_of state >expected
    chromdom select -q -c count,real data.crs | chromdom decode --model model.json | chromdom view | column_of state | cmp - expected
    same "$(uniq -c expected | awk '{ print $1 }' | sort -u)" 25
    chromdom view data.crs | awk -v OFS='\t' 'NR > 1 { $2 *= 2; $3 *= 2 } 1' | chromdom import -q -o wide.crs
    fails 1 "400" chromdom decode --model model.json wide.crs
    fails 1 "no column matches 'count'" chromdom decode --model model.json <(chromdom select -q -c real data.crs)
}

@test "posteriors sum to one, and a record with no values keeps its place" {
    column_stream 0.1 0.3 0.2 0.2 NA 0.3 0.1 0.2 5.1 5.2 5.4 5.3 NA 5.2 5.1 5.3 | chromdom train -q -k 2 | chromdom decode --posteriors | chromdom view >decoded.tsv
    same "$(column_of state <decoded.tsv | uniq -c | xargs)" "8 1 8 2"
    same "$(awk 'NR > 1 { printf "%.9f\n", $NF + $(NF - 1) }' decoded.tsv | sort -u)" 1.000000000
}

@test "a model that rules the records out is an error" {
    echo '{"format": 1, "states": 2, "initial": [1, 0], "transition": [[1, 0], [0, 1]],
        "emissions": [{"plugin": "bernoulli", "columns": ["x"], "parameters": {"probability": [[0], [1]]}}]}' >model.json
    column_stream 0 0 1 0 >data.crs
    fails 1 "probability of zero" chromdom decode --model model.json data.crs
    fails 1 "probability of zero" chromdom decode --model model.json --method posterior data.crs
}

@test "stale results are dropped, and the user's own columns are kept" {
    simulated | chromdom view | awk -v OFS='\t' '{ print $0, NR == 1 ? "state" : 2, NR == 1 ? "score" : "x" }' |
        chromdom import -q | chromdom train -q -k 2 -e gaussian:real | chromdom decode -q --posteriors | chromdom lrt -q -n 100 -o tested.crs
    titles() { chromdom view | sed -n 1p | cut -f 7- | xargs; }
    same "$(chromdom decode tested.crs | titles)" "input_state input_score state label"
    same "$(chromdom train -q -k 3 -e gaussian:real tested.crs | titles)" "input_state input_score"
    same "$(chromdom lrt -q --test chisq tested.crs | titles)" "$(titles <tested.crs)"
}

@test "a stale column can be modelled, though it is not passed on" {
    simulated | chromdom train -q -k 2 -e gaussian:real | chromdom decode --posteriors -o decoded.crs
    chromdom train -q -k 1 -e gaussian:posterior_1 -e regression:real~posterior_2 decoded.crs -o again.crs
    same "$(chromdom view again.crs | sed -n 1p | xargs)" "chrom start end real count flag"
    near "$(model '.means.posterior_1[0]' <again.crs)" 0.5 0.001
}

@test "decode gives each sequence its own states, and stops when a write fails while it reads ahead" {
    # Each sequence has more blocks than reading may run ahead of writing.
    echo '{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.1, 0.9]], "emissions":
        [{"plugin": "gaussian", "columns": ["x"], "parameters": {"mean": [[0], [100]], "variance": [[1], [1]]}}]}' >model.json
    chromdom simulate -q --model model.json -n 1800000 --sequences 3 -o data.crs
    for threads in 1 2; do
        chromdom decode -t $threads --model model.json data.crs | chromdom select -q --where 'state==1' |
            chromdom view --no-header -c true_state | uniq -c >found
        same "$(<found)" "$(chromdom select -q --where 'true_state==1' data.crs | chromdom view --no-header -c true_state | uniq -c)"
        fails 1 "cannot write" chromdom decode -t $threads --model model.json data.crs -o /dev/full
    done
}

@test "labels and colours that were chosen for an --init model stay, and those of the rules follow the fit" {
    printf 'id\tH3K4me3\n' >genes.tsv
    for i in $(seq 60); do printf 'g%d\t%d.5\n' "$i" $((i % 3 + (i > 30) * 20)); done >>genes.tsv
    chromdom import -q genes.tsv -o genes.crs
    chromdom train -q -k 2 --save rules.json genes.crs -o trained.crs
    jq '.labels = ["off", "on"] | .colors[1] = "#123456"' rules.json >chosen.json
    same "$(chromdom train -q --init chosen.json genes.crs | model '[.labels, .colors[1]]')" '[["off","on"],"#123456"]'
    same "$(chromdom train -q --init chosen.json --labels a,b genes.crs | model .labels)" '["a","b"]'

    # The two states trade places, for the wide one is nearer to the high values.
    jq '.emissions[0].parameters = {mean: [[1], [1.5]], variance: [[400], [1]]}' rules.json >traded.json
    same "$(chromdom train -q --init traded.json genes.crs | model .labels)" "$(jq -c '.labels | reverse' rules.json)"
}

@test "a model that has no landmarks, and takes depth for signal, warns of unlike library sizes" {
    for depth in 1 3; do
        awk -v depth=$depth 'BEGIN { srand(1); OFS = "\t"
            for (i = 0; i < 2000 * depth; i++) { at = int(rand() * (i % 2 ? 20000 : 4000)); print "chr1", at, at + 50, ".", 0, "+" } }' >reads.bed
        chromdom bin -q mark=reads.bed -o "depth$depth.crs"
    done
    {
        chromdom train -q -k 2 -e poisson --depth none --save poisson.json depth1.crs | chromdom decode >/dev/null
        chromdom train -q -k 2 -e negbin --save negbin.json depth1.crs >/dev/null
        chromdom decode --model negbin.json depth3.crs >/dev/null
        chromdom nb-normalize -q --reference depth1.crs depth3.crs | chromdom decode --model poisson.json >/dev/null
        chromdom cat -q a=depth1.crs b=depth3.crs -o both.crs
        chromdom binarize -q both.crs | chromdom train -q -k 2 >/dev/null
    } 2>said
    same "$(cat said)" ""

    fails 0 "mark has 3 times the model's library size" chromdom decode --model poisson.json depth3.crs
    fails 0 "mark has 3 times the model's library size" chromdom train --init poisson.json --max-iter 0 depth3.crs
    fails 0 "mark of a has 0.5 times the model's library size" chromdom train -k 2 -e gaussian <(
        chromdom select -q --where 'start<4000' both.crs)

    # Tables have their totals for library sizes, so a part of one looks shallow.
    chromdom view both.crs >both.tsv
    chromdom import -q both.tsv | chromdom train -q -k 2 -e negbin --save whole.json -o trained.crs
    awk 'NR == 1 || NR % 10 == 0' both.tsv | chromdom import -q -o part.crs
    fails 0 "a table of other records" chromdom decode --model whole.json part.crs
}

@test "the default fit finds all of 15 simulated states, on subsamples and on all records" {
    slow_test
    # State s has the marks of its binary digits. Without split and merge, two states share a pattern.
    jq -n '[range(15)] as $all | {format: 1, states: 15, initial: [$all[] | 1 / 15],
        transition: [$all[] as $from | [$all[] | if . == $from then 0.86 elif . == 0 then 0.101 else 0.003 end] |
            add as $sum | map(. / $sum)],
        emissions: [{plugin: "bernoulli", columns: [range(8) | "m\(.)"], parameters: {probability:
            [$all[] as $s | [range(8) | if ($s / pow(2; . % 4) | floor) % 2 == 1 then 0.7 else 0.03 end]]}}]}' >truth.json
    for records in 30000 150000; do
        chromdom simulate --model truth.json -n $records -o data.crs
        near "$(chromdom train -q -k 15 data.crs | model .log_likelihood)" \
            "$(chromdom train -q --init truth.json data.crs | model .log_likelihood)" 5
    done
    chromdom simulate --model truth.json -n 30000 -o data.crs
    chromdom train -q -k 15 --restarts 2 data.crs -o restarted.crs
    near "$(model .log_likelihood <restarted.crs)" "$(chromdom train -q --init truth.json data.crs | model .log_likelihood)" 5
    same "$(model '[(.starts | length), (.starts | max) == .log_likelihood]' <restarted.crs)" '[2,true]'
}

@test "an emission with no columns says which it takes" {
    simulated >data.crs
    fails 0 "no columns given; using gaussian:real,count,flag" chromdom train -k 1 -e gaussian data.crs
}

@test "a mixture that starts from a chain reaches the mixture's optimum" {
    simulated | chromdom train -q -k 2 -e gaussian:real -o chain.crs
    near "$(chromdom train -q --init chain.crs --mixture chain.crs | model .log_likelihood)" \
        "$(chromdom train -q -k 2 -e gaussian:real --mixture chain.crs | model .log_likelihood)" 0.01
}
