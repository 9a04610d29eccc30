#!/usr/bin/env bats
load helpers

COUNTS=$SOURCE/examples/counts.json

# model [JQ-EDIT]: writes model.json, with two Gaussian states.
model() {
    jq "${1:-.}" >model.json <<'END'
{"format": 1, "states": 2, "initial": [0, 1], "transition": [[0.9, 0.1], [0.2, 0.8]],
 "emissions": [{"plugin": "gaussian", "columns": ["x"],
                "parameters": {"mean": [[0], [5]], "variance": [[1], [4]]}}]}
END
}

REGRESSION='{plugin: "regression", columns: ["y"], predictors: ["x"], parameters:
    {intercept: [[1], [1]], coefficients: [[[3]], [[3]]], variance: [[4], [4]]}}'

# average EXPRESSION [CONDITION] <STREAM: columns are v["name"], and the last record's are old["name"].
average() {
    chromdom view | awk -F'\t' '
        NR == 1 { for (i = 1; i <= NF; i++) name[i] = $i; next }
        { for (i = 1; i <= NF; i++) { old[name[i]] = v[name[i]]; v[name[i]] = $i } }
        '"${2:-1}"' { n++; sum += ('"$1"') }
        END { print sum / n }'
}

# The share of records whose true state is the commonest one of their decoded state.
accuracy() {
    chromdom view | awk -F'\t' '
        NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
        { state = $at["state"]; seen = ++pairs[state, $at["true_state"]]; if (seen > most[state]) most[state] = seen }
        END { for (state in most) right += most[state]; print right / (NR - 1) }'
}

@test "draws follow the chain and the emission" {
    model
    chromdom simulate --model model.json -n 40000 -o drawn.crs
    same "$(chromdom view drawn.crs | sed -n '1p; $=' | xargs)" "x true_state 40001"
    near "$(average 'v["true_state"] == 2' 'old["true_state"] == 1' <drawn.crs)" 0.1 0.008
    near "$(average 'v["true_state"] == 1' 'old["true_state"] == 2' <drawn.crs)" 0.2 0.014
    near "$(average '(v["x"] - 5)^2' 'v["true_state"] == 2' <drawn.crs)" 4 0.2
}

@test "sequences share the records, start afresh, and are bins when there is a width" {
    model '.bin_width = 200 | .transition = [[1, 0], [1, 0]]'
    same "$(chromdom simulate --model model.json -n 3 --sequences 2 | chromdom view | cut -f 1-3,5 | xargs)" \
        "chrom start end true_state chr1 0 200 2 chr1 200 400 1 chr2 0 200 2"
    same "$(chromdom simulate --model model.json -n 9000 --width 50 | chromdom view | tail -1 | cut -f 3)" 450000
    model
    same "$(chromdom simulate --model model.json -n 3 --sequences 3 | chromdom view | column_of sequence | xargs)" "1 2 3"
    same "$(chromdom simulate --model model.json -n 0 | chromdom view | xargs)" "x true_state"
}

@test "with a distance, close records keep their state" {
    model '.distance = 1000 | .transition = [[0, 1], [1, 0]]'
    # With exponential gaps of mean s, a move has the chance s / (s + distance).
    moves() { average 'v["true_state"] != old["true_state"]' 'NR > 2'; }
    near "$(chromdom simulate --model model.json -n 20000 | moves)" 0.5 0.015
    near "$(chromdom simulate --model model.json -n 20000 --spacing 250 | moves)" 0.2 0.015
    printf 'x\n1\n' | chromdom import -q -o rows.crs
    fails 1 "has no coordinates" chromdom simulate --model model.json rows.crs
}

@test "a mixture has no memory" {
    model 'del(.transition) | .mixture = true | .initial = [0.3, 0.7]'
    near "$(chromdom simulate --model model.json -n 20000 | average 'v["true_state"] == 1' 'old["true_state"] == 1')" 0.3 0.025
}

@test "threads change nothing, and the seed does" {
    chromdom simulate --model "$COUNTS" -n 70000 -t 1 -o one.crs
    chromdom simulate --model "$COUNTS" -n 70000 -t 3 -o three.crs
    cmp one.crs three.crs
    [ "$(chromdom view one.crs | cksum)" != "$(chromdom simulate --model "$COUNTS" -n 70000 --seed 2 | chromdom view | cksum)" ]
}

@test "a decoded stream keeps its positions and states, unless they are redrawn" {
    model
    chromdom simulate --model model.json -n 3000 --spacing 100 | chromdom decode --model model.json -o decoded.crs
    chromdom simulate --seed 5 decoded.crs -o again.crs
    same "$(chromdom view again.crs | cut -f 1-3)" "$(chromdom view decoded.crs | cut -f 1-3)"
    same "$(average 'v["true_state"] == v["state"]' <again.crs)" 1
    [ "$(chromdom view again.crs | column_of x)" != "$(chromdom view decoded.crs | column_of x)" ]
    between "$(chromdom simulate --seed 5 --redraw-states decoded.crs | average 'v["true_state"] == v["state"]')" 0.4 0.7
    chromdom simulate --redraw-states decoded.crs -o redrawn.crs
    fails 1 "decode" chromdom lrt redrawn.crs
    model '. + {states: 1, initial: [1], transition: [[1]]} | .emissions[0].parameters = {mean: [[0]], variance: [[1]]}'
    fails 1 "the stream has state 2" chromdom simulate --model model.json decoded.crs
}

@test "predictors come from the stream or from another emission, and variances scale around them" {
    model
    chromdom simulate --model model.json -n 20000 -o predictors.crs
    model ".emissions = [$REGRESSION]"
    fails 1 "does not draw its predictor 'x'" chromdom simulate --model model.json -n 5
    for scale in 0.25 1 3; do
        chromdom simulate --model model.json --variance-scale $scale --seed 2 predictors.crs -o drawn.crs
        near "$(average "(v[\"y\"] - 1 - 3 * v[\"x\"])^2 / $scale" <drawn.crs)" 4 0.16
    done
    same "$(chromdom view drawn.crs | column_of x)" "$(chromdom view predictors.crs | column_of x)"
    model ".emissions = [$REGRESSION] + .emissions"
    chromdom simulate --model model.json -n 20000 --variance-scale 2 -o both.crs
    near "$(average '(v["y"] - 1 - 3 * v["x"])^2' <both.crs)" 8 0.32
    near "$(average '(v["x"] - 5)^2' 'v["true_state"] == 2' <both.crs)" 8 0.55
}

@test "simulate refuses what it cannot do" {
    model
    fails 1 "-n needs --model" chromdom simulate -n 5 </dev/null
    fails 2 "not both" chromdom simulate --model model.json -n 5 some.crs
    fails 2 "not both" chromdom simulate --model model.json -n 5 --width 5 --spacing 5
    fails 2 "go with -n" chromdom simulate --sequences 2 some.crs
    fails 2 "more sequences than records" chromdom simulate --model model.json -n 5 --sequences 6
    fails 1 "give more --sequences" chromdom simulate --model "$COUNTS" -n 100000000000
    fails 1 "this model draws counts" chromdom simulate --model "$COUNTS" -n 5 --variance-scale 2
    model '.emissions += .emissions'
    fails 1 "two emissions would draw column 'x'" chromdom simulate --model model.json -n 5
    model ".emissions = [$REGRESSION, $REGRESSION + {columns: [\"x\"], predictors: [\"y\"]}]"
    fails 1 "in a circle" chromdom simulate --model model.json -n 5
    model '.emissions[0].columns = ["start"]'
    fails 1 "column 'start'" chromdom simulate --model model.json -n 5 --width 5
}

@test "negbin recovers simulated states better than binarising does" {
    slow_test
    chromdom simulate --model "$COUNTS" -n 40000 -o counts.crs
    between "$(chromdom train -q -k 4 -e negbin counts.crs | chromdom decode | accuracy)" 0.97 1
    between "$(chromdom binarize -q counts.crs | chromdom train -q -k 4 -e bernoulli | chromdom decode | accuracy)" 0.8 0.93
}

@test "doubling one sample's depth changes under 1% of its negbin states" {
    slow_test
    chromdom simulate --model "$COUNTS" -n 200000 | chromdom view >a.tsv
    chromdom simulate --model "$COUNTS" -n 200000 --seed 2 | chromdom view >b.tsv
    for depth in 1 2; do
        awk -v OFS='\t' -v depth=$depth '
            NR == FNR { print NR == 1 ? "sample" : "A", $0; next }
            FNR > 1 { $4 *= depth; $5 *= depth; $6 *= depth; print "B", $0 }' a.tsv b.tsv |
            chromdom import -q | chromdom train -q -k 4 -e 'negbin:H3*' | chromdom decode |
            chromdom view --sample B | column_of state >"states$depth"
    done
    between "$(paste states1 states2 | awk '{ changed += $1 != $2 } END { print changed / NR }')" 0 0.01
}

@test "states simulated over the mouse table are recovered as in the 2010 paper" {
    slow_test
    need_data
    marks=gaussian:H3K4me2,H3K4me3,H3K27me3,H3K9me3,H3K36me3
    chromdom import -q "$DATA/mesc_7marks/genes.mm9.tsv.gz" -o genes.crs
    while read -r states scale expected; do
        near "$(chromdom train -q -k "$states" -e $marks genes.crs | chromdom decode |
            chromdom simulate --variance-scale "$scale" | chromdom train -q -k "$states" -e $marks |
            chromdom decode | accuracy)" "$expected" 0.006
    done <<'END'
2 1 0.981
3 1 0.978
2 2 0.964
3 2 0.970
END
}

@test "-n takes the model of a piped stream" {
    { echo x; seq 50000; } | chromdom import -q -o plain.crs
    chromdom train -q -k 1 -e gaussian:x plain.crs -o trained.crs
    chromdom simulate --model trained.crs -n 5 | chromdom view >expected
    chromdom cat trained.crs | chromdom simulate -n 5 | chromdom view | cmp - expected
    chromdom simulate -n 5 trained.crs | chromdom view | cmp - expected
    same "$(wc -l <expected)" 6
    fails 1 'holds no model' chromdom simulate -n 5 plain.crs
}

@test "draws over a simulated stream are independent of the ones that made it" {
    for column in a b; do
        echo '{"format": 1, "states": 1, "initial": [1], "transition": [[1]], "emissions": [{"plugin": "gaussian",
            "columns": ["'$column'"], "parameters": {"mean": [[0]], "variance": [[1]]}}]}' >$column.json
    done
    chromdom simulate -q --model a.json -n 4000 | chromdom simulate -q --model b.json | chromdom view -c a,b --no-header >pairs
    near "$(awk '{ sum += $1 * $2 } END { printf "%f", sum / NR }' pairs)" 0 0.05
}
