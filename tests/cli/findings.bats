#!/usr/bin/env bats
# Inputs that the fuzzer found faults with, cut down to what matters.
load helpers
load helpers_rows

# one_state PLUGIN PARAMETERS: a model of the column x.
one_state() {
    echo '{"format": 1, "states": 1, "initial": [1], "transition": [[1]],'
    echo '"emissions": [{"plugin": "'"$1"'", "columns": ["x"], "parameters": '"$2"'}]}'
}

@test "no two files of the library define one name" {
    same "$(nm --extern-only --defined-only "$BUILD/libchromdom.a" | awk '$3 ~ /^cd_/ && seen[$3]++')" ""
}

@test "simulate refuses counts that a stream cannot hold" {
    one_state poisson '{"rate": [[1e100]]}' >model.json
    fails 1 "up to 2^53" chromdom simulate --model model.json -n 20 -o counts.crs
    one_state poisson '{"rate": [[1e15]]}' >model.json
    near "$(chromdom simulate -q --model model.json -n 1 | cells x)" 1e15 1e9
}
