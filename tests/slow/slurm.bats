#!/usr/bin/env bats
# `make check-slurm`: the workflow on a real scheduler, against the same on one machine.
load ../cli/helpers
load ../cli/helpers_examples

setup_file() {
    sinfo >/dev/null
    export COHORT=$BATS_FILE_TMPDIR/cohort ALONE=$BATS_FILE_TMPDIR/alone
    simulate_cohort "$COHORT"
    configure_workflow "$ALONE"
    workflow "$ALONE" --cores 1 --quiet
}

on_slurm() {
    workflow . --profile "$SOURCE/examples/snakemake/slurm"
}

jobs_so_far() {
    squeue --noheader --states=all "$@"
}

@test "every file is the same as on one machine, and each job asks for its rule's resources" {
    configure_workflow .
    on_slurm
    diff -r --exclude=logs results "$ALONE/results"
    same "$(jobs_so_far --format='%j %c %m %l %T' | sort | uniq -c | xargs -L1)" \
        "2 chromdom-bin 4 2000M 2:00:00 COMPLETED
2 chromdom-decode 2 2000M 1:00:00 COMPLETED
2 chromdom-gather 2 1000M 1:00:00 COMPLETED
1 chromdom-report 2 4000M 2:00:00 COMPLETED
4 chromdom-score 2 4000M 1:00:00 COMPLETED
4 chromdom-train 8 8000M 12:00:00 COMPLETED"
}

@test "jobs killed in mid-stream leave nothing, and a rerun does only the rest, to the same files" {
    configure_workflow .
    break_cat "touch '$PWD'/stalled.\$SLURM_JOB_ID; sleep 600"
    mkdir killed # for the records of these calls, which are meant to be killed
    WATCH_FOLDER=$PWD/killed exits 1 on_slurm 3>&- &
    first=$!
    timeout 120 sh -c 'until set -- stalled.* && [ $# = 2 ]; do sleep 0.5; done'
    scancel --signal=KILL --full --name=chromdom-gather
    wait $first
    same "$(find results -maxdepth 1 -type f)" ''

    rm broken
    binned=$(jobs_so_far --name=chromdom-bin | wc -l)
    on_slurm
    same "$(jobs_so_far --name=chromdom-bin | wc -l)" "$binned"
    diff -r --exclude=logs results "$ALONE/results"
}
