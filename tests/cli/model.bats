#!/usr/bin/env bats
load helpers

by_hand() {
    cat >model.json <<'END'
{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.2, 0.8]],
 "emissions": [{"plugin": "gaussian", "columns": ["a", "b"],
                "parameters": {"mean": [[0, 0], [3, 1]], "variance": [[1, 1], [2, 1]]}}]}
END
    chromdom simulate --model model.json -n 200 --width 200 -o bins.crs
}

# scored MODEL: the model as chromdom writes it back.
scored() {
    chromdom train -q --init "$1" --max-iter 0 bins.crs --save scored.json -o scored.crs
    cat scored.json
}

@test "a faulty model gets a message that names the key" {
    by_hand
    while IFS='|' read -r edit text; do
        jq "$edit" model.json >bad.json
        fails 1 "$text" chromdom decode --model bad.json bins.crs
    done <<'END'
[.]|bad.json: a model is a JSON object
del(.format)|needs "format": 1
.format = 2|has format 2
.states = 1.5|"states" must be a whole number from 1 to 1024
.states = 1e9|"states" must be a whole number
.states = 3|"initial" must be a list of 3 numbers
del(.transition)|"transition" is missing; it must be a list of 2 lists of 2 numbers
.transition[1] = [0.2, 0.7]|"transition", row 2: the probabilities sum to 0.9
.initial = [1.5, -0.5]|"initial": 1.5 is no probability
.distance = -1|"distance" must be a number of bases
.mixture = "yes"|"mixture" must be true or false
.mixture = true|each row of "transition" equals "initial"
. + {mixture: true, distance: 5}|a mixture has no "distance"
.bin_width = 100|bin width of 100, but the stream's is 200
.bin_width = "wide"|"bin_width" must be a whole number
.emissions = []|"emissions" must be a list
.emissions += [3]|emission 2: "plugin" must name a plugin
.emissions[0].option = {}|unknown key "option"
.emissions[0].columns = "a"|"columns" must be a list of names
.emissions[0].columns = []|is given no columns
.emissions[0].columns[1] = "a"|column 'a' twice
.emissions[0].columns[1] = "absent"|absent
.emissions[0].options = []|"options" must be an object
.emissions[0].options = {covariance: null}|must be a word or a number
del(.emissions[0].parameters)|"parameters" must be an object
.emissions[0].parameters.sd = 1|no parameter "sd" under these "options" (it has: mean, variance)
.emissions[0].parameters.mean[0][0] = null|"mean" must be a list of 2 lists of 2 numbers
.emissions[0].parameters.variance[1][0] = 0|"variance" of state 2 must be positive, not 0
END
}

@test "a covariance matrix must be symmetric and positive definite" {
    by_hand
    full() {
        jq ".emissions[0] += {options: {covariance: \"full\"},
            parameters: {mean: [[0, 0], [3, 1]], covariance: [[[1, 0], [0, 1]], $1]}}" model.json >full.json
    }
    full '[[2, 0], [0, 1]]'
    near "$(scored full.json | jq .log_likelihood)" "$(scored model.json | jq .log_likelihood)" 1e-8
    full '[[2, 1], [0, 1]]'
    fails 1 "state 2 is not symmetric" chromdom decode --model full.json bins.crs
    full '[[1, 2], [2, 1]]'
    fails 1 "state 2 is not positive definite" chromdom decode --model full.json bins.crs
}

@test "rounded rows are rescaled, and parameters round-trip exactly" {
    by_hand
    jq '.transition[0] = [0.66, 0.33] | .emissions[0].parameters.mean[0] = [0.30000000000000004, -1.7e-300]' model.json >rounded.json
    scored rounded.json >once.json
    near "$(jq '.transition[0][0]' once.json)" 0.6666666666667 1e-12
    grep -qF '[0.2, 0.8]' once.json
    same "$(jq -c .emissions once.json)" "$(jq -c .emissions rounded.json)"
    same "$(scored once.json)" "$(cat once.json)"
}

@test "a model is the same from JSON however saved, from a stream, and from a pipe" {
    by_hand
    draw() { chromdom simulate --model "$1" -n 50 --width 10 | chromdom view; }
    expected=$(draw model.json)
    scored model.json >/dev/null
    { printf '\357\273\277\r\n'; sed 's/$/\r/' model.json; } >windows.json
    gzip -k model.json
    for file in windows.json model.json.gz scored.json scored.crs; do
        same "$(draw "$file")" "$expected"
        same "$(draw <(cat "$file"))" "$expected"
        same "$(draw - <"$file")" "$expected"
    done
}

@test "ChromHMM's model file is read" {
    printf '%s\n' '1 1 E -1 1' 'probinit 1 1' 'transitionprobs 1 1 1' \
        'emissionprobs 1 0 K4 0 0' 'emissionprobs 1 0 K4 1 1' | tr ' ' '\t' >model_1.txt
    same "$(chromdom simulate --model model_1.txt -n 3 | chromdom view | column_of K4 | xargs)" "1 1 1"
}

@test "what is no model is refused" {
    by_hand
    : >empty.json
    head -c 100 model.json >cut.json
    sed 's/"states": 2,/& "states": 3,/' model.json >twice.json
    fails 1 "run chromdom train first" chromdom decode bins.crs
    fails 1 "bins.crs: the stream holds no model" chromdom decode --model bins.crs bins.crs
    fails 1 "empty.json is empty" chromdom decode --model empty.json bins.crs
    fails 1 "not a model in JSON" chromdom decode --model cut.json bins.crs
    fails 1 "twice.json, line 1" chromdom decode --model twice.json bins.crs
    fails 1 "cannot open absent.json" chromdom decode --model absent.json bins.crs
    fails 1 "cannot read ." chromdom decode --model . bins.crs
}
