#!/usr/bin/env bats
# The Snakemake workflow on one machine. tests/slow/slurm.bats runs it on a scheduler.
load helpers
load helpers_examples

setup_file() {
    # Snakemake's Slurm executor asks the machine's cluster for its settings, even in a local run.
    export SLURM_CONF=/dev/null
    export COHORT=$BATS_FILE_TMPDIR/cohort
    simulate_cohort "$COHORT"
}

@test "after a job dies in mid-stream, a rerun gives what one pipe gives" {
    slow_test
    need_snakemake
    configure_workflow .
    break_cat 'kill -KILL $$'
    exits 1 stages_may_exit 1 workflow . --cores 2
    same "$(find results -maxdepth 1 -type f)" ''
    rm broken
    workflow . --cores 2
    [ ! -e expanded ]

    same "$(column_of file <results/fits.tsv | xargs)" '1-1.json 1-2.json 3-1.json 3-2.json'
    same "$(jq -c '[.states, .fits[].states]' results/model.json)" '[3,1,3]'
    grep -q '<svg' results/report.html
    [ -s 'results/tracks/day+200+2F+24HOME+20+7Bx+7D.bed' ]

    seed=$(awk '$NF == "True" { print substr($1, 3, 1) }' results/fits.tsv)
    chromdom bin --sheet "$COHORT/samples.csv" --sizes "$COHORT/genome.sizes" --width 1000 -o bins.crs
    chromdom select --where 'chrom!=chr3' bins.crs | chromdom train -k 3 --seed "$seed" |
        chromdom view --format model -o model.json
    same "$(chromdom cat results/decoded/*.crs | chromdom view | cksum)" \
        "$(chromdom decode --model model.json bins.crs | chromdom view | cksum)"
}

@test "a misspelt setting is refused before any job" {
    need_snakemake
    configure_workflow .
    fails 1 "there is no setting 'state'" workflow . --cores 1 --config state=3
}

# fit FILE STATES LOG_LIKELIHOOD BIC ON_FLOOR
fit() {
    printf '{"from": "%s", "fits": [{"states": %s, "log_likelihood": %s, "bic": %s, "on_floor": %s}]}' \
        "$@" >"$1"
}

choose() {
    "$SOURCE/examples/snakemake/choose.py" --model best --table table "$@" && jq -r .from best
}

@test "the choice is by BIC or held-out likelihood, among each size's best start off the floor" {
    fit a 2 -100 -110 false
    fit b 2 -90 -100 false
    fit c 3 -85 -105 false
    fit d 3 -10 -30 true
    same "$(choose --fits a b c d)" b
    for score in a:-1 b:-50 c:-40 d:-2; do echo "{\"log_likelihood\": ${score#*:}}" >"${score%:*}.score"; done
    same "$(choose --fits a b c d --scores ./?.score)" c
    same "$(column_of chosen <table | xargs)" 'False False True False'
}
