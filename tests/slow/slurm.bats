#!/usr/bin/env bats
# `make check-slurm`: the workflow on a real scheduler, against the same on one machine.
load ../cli/helpers
load ../cli/helpers_examples

setup_file() {
    sinfo >/dev/null
    export SNAKEMAKE=$BUILD/venv/bin/snakemake
    export STUDY=$BATS_FILE_TMPDIR/study ALONE=$BATS_FILE_TMPDIR/alone
    simulate_conditions "$STUDY"
    configure_workflow "$ALONE"
    workflow "$ALONE" --cores 1 --quiet all
}

on_slurm() {
    workflow . --profile "$SOURCE/examples/snakemake/slurm" \
        --slurm-init-seconds-before-status-checks 1 --seconds-between-status-checks 1
}

# jobs_so_far FORMAT: the rule and these fields of each job of this test. All jobs of a run share one
# name, and have their rule in the comment.
jobs_so_far() {
    squeue --noheader --states=all --format="%Z %k $1" |
        sed -nE "s|^$PWD rule_||p" | sed -E 's/_wildcards_[^ ]*//' | LC_ALL=C sort
}

@test "every file is the same as on one machine, and each job asks for its rule's resources" {
    configure_workflow .
    SBATCH_PARTITION=other on_slurm
    diff -r --exclude=logs results "$ALONE/results"
    same "$(jobs_so_far '%c %m %l' | uniq -c | xargs -L1)" \
        "4 bin 4 2000M 2:00:00
1 changed_genes 2 2000M 1:00:00
2 condition_tracks 1 2000M 1:00:00
1 choose 2 4000M 1:00:00
1 confidence 4 4000M 1:00:00
1 consensus 4 4000M 1:00:00
4 decode 2 2000M 1:00:00
1 diff 4 4000M 4:00:00
2 gather 2 1000M 1:00:00
2 genes 2 2000M 1:00:00
1 qc 2 4000M 1:00:00
1 regions 1 2000M 1:00:00
1 report 2 4000M 2:00:00
4 sample_confidence 1 2000M 1:00:00
4 train 8 8000M 12:00:00"
    same "$(jobs_so_far '%P %a %T' | cut -d' ' -f2- | sort -u)" "other ${SBATCH_ACCOUNT:-(null)} COMPLETED"
}

@test "jobs killed in mid-stream leave nothing, and a rerun does only the rest, to the same files" {
    configure_workflow .
    break_select "touch '$PWD'/stalled.\$SLURM_JOB_ID; sleep 600"
    mkdir killed # for the records of these calls, which are meant to be killed
    WATCH_FOLDER=$PWD/killed exits 1 on_slurm 3>&- &
    first=$!
    timeout 300 sh -c 'until set -- stalled.* && [ $# = 2 ]; do sleep 0.5; done'
    stalled=(stalled.*)
    # One ends as if it had run out of memory, and a user cancels the other.
    scancel --signal=KILL --full "${stalled[0]#*.}"
    scancel "${stalled[1]#*.}"
    wait $first
    same "$(find results -maxdepth 1 -type f ! -name 'qc*')" ''

    rm broken
    on_slurm
    same "$(jobs_so_far %P | grep '^bin ' | uniq -c | xargs)" '4 bin test'
    diff -r --exclude=logs results "$ALONE/results"
}
