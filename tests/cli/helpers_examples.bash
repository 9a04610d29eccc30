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

# simulate_conditions FOLDER: two conditions in FOLDER/samples.csv, $FIRST and `010`, with half of the
# domains in another state. The reads of each are dealt out to two replicates.
simulate_conditions() {
    local mark replicate
    python3 "$SOURCE/examples/demo/simulate.py" "$1/first" --depth 0.3
    python3 "$SOURCE/examples/demo/simulate.py" "$1/second" --depth 0.3 --changed 0.5
    awk 'BEGIN { srand(1) } { print >(FILENAME (rand() < 0.5 ? ".1.bed" : ".2.bed")) }' "$1"/*/H3*.bed
    ln -s first "$1/$ODD"
    {
        echo sample,condition,mark,file
        for replicate in 1 2; do
            for mark in H3K4me3 H3K27me3 H3K36me3; do
                echo "$FIRST $replicate,$FIRST,$mark,$ODD/$mark.bed.$replicate.bed"
                echo "sample_$replicate,010,$mark,second/$mark.bed.$replicate.bed"
            done
        done
    } >"$1/samples.csv"
}

# configure_workflow FOLDER: a working folder for the conditions in $STUDY.
configure_workflow() {
    mkdir -p "$1"
    printf '%s\n' "sheet: $STUDY/samples.csv" "sizes: $STUDY/first/genome.sizes" \
        "genes: $STUDY/first/genes.bed" "expression: $STUDY/first/expression.csv" \
        "terms: $STUDY/first/terms.gmt" 'states: [1, 3]' 'starts: 2' 'held_out: [chr3]' \
        'options: {bin: [--width, 2000], train: [--max-iter, 20]}' >"$1/config.yaml"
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

# break_select COMMAND: puts a chromdom on PATH whose `select`, while the file `broken` exists here, writes
# only the start of its stream and then runs COMMAND.
break_select() {
    mkdir wrapper
    cat >wrapper/chromdom <<END
#!/bin/sh
[ "\$1" = select ] && [ -e "$PWD/broken" ] || exec "$SOURCE/tests/cli/watch/chromdom" "\$@"
"$SOURCE/tests/cli/watch/chromdom" "\$@" | head -c 3000
$1
END
    chmod +x wrapper/chromdom
    touch broken
    PATH=$PWD/wrapper:$PATH
}
