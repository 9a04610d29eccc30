# Shared by the tests of examples/: simulated reads under names that a shell would misread.

# shellcheck disable=SC2016 # these are names, and must never be expanded
export ODD='it'\''s a $(touch expanded) `touch expanded` {x}; #1%' FIRST='day 0/$HOME {x}'

# simulate_cohort FOLDER: two samples in FOLDER/samples.csv. The second, `later`, has three times the
# reads, and a tenth of its domains in another state.
simulate_cohort() {
    local mark
    python3 "$SOURCE/examples/demo/simulate.py" "$1"
    python3 "$SOURCE/examples/demo/simulate.py" "$1/later" --depth 3 --changed 0.1
    mv "$1/H3K4me3.bed" "$1/H3K4me3 $ODD.bed"
    {
        echo sample,mark,file
        for mark in H3K4me3 H3K27me3 H3K36me3; do
            echo "$FIRST,$mark,$(cd "$1" && echo "$mark"*.bed)"
            echo "later,$mark,later/$mark.bed"
        done
    } >"$1/samples.csv"
}

# configure_workflow FOLDER: a working folder for the cohort in $COHORT.
configure_workflow() {
    mkdir -p "$1"
    printf '%s\n' "sheet: $COHORT/samples.csv" "sizes: $COHORT/genome.sizes" 'states: [1, 3]' \
        'starts: 2' 'held_out: [chr3]' 'options: {bin: [--width, 1000]}' >"$1/config.yaml"
}

# `./bootstrap snakemake` installs it in the build folder. One on PATH serves too, if it is new enough.
need_snakemake() {
    SNAKEMAKE=$BUILD/venv/bin/snakemake
    [ ! -x "$SNAKEMAKE" ] || return 0
    SNAKEMAKE=snakemake
    [[ $(snakemake --version 2>&1 || true) = 9.* ]] || skip "Snakemake 9 is not installed"
}

# workflow FOLDER [OPTION]...
workflow() {
    (cd "$1" && XDG_CACHE_HOME=$PWD/cache "$SNAKEMAKE" --snakefile "$SOURCE/examples/snakemake/Snakefile" \
        --configfile config.yaml "${@:2}")
}

# break_cat COMMAND: puts a chromdom on PATH whose `cat`, while the file `broken` exists here, writes
# only the start of its stream and then runs COMMAND.
break_cat() {
    mkdir wrapper
    cat >wrapper/chromdom <<END
#!/bin/sh
[ "\$1" = cat ] && [ -e "$PWD/broken" ] || exec "$SOURCE/tests/cli/watch/chromdom" "\$@"
"$SOURCE/tests/cli/watch/chromdom" "\$@" | head -c 30000
$1
END
    chmod +x wrapper/chromdom
    touch broken
    PATH=$PWD/wrapper:$PATH
}
