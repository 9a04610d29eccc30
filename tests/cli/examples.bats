#!/usr/bin/env bats
# The example Makefiles, on simulated reads and on ChromHMM's real bins.
load helpers
load helpers_examples

setup_file() {
    export COHORT=$BATS_FILE_TMPDIR/$ODD
    simulate_cohort "$COHORT"
    sed -i '1s/rpkm/RPKM (day 0)/' "$COHORT/expression.csv"
    cp -r "$SOURCE/examples" "$BATS_FILE_TMPDIR/moved examples"
    chmod -R u+w "$BATS_FILE_TMPDIR/moved examples"
}

example() {
    make -j2 --no-print-directory -f "$BATS_FILE_TMPDIR/moved examples/$1/Makefile" "${@:2}"
}

paper() {
    example "$1" SHEET="$COHORT/samples.csv" SAMPLE="$FIRST" SIZES="$COHORT/genome.sizes" \
        GENES="$COHORT/genes.gtf" EXPRESSION="$COHORT/expression.csv" EXPRESSION_COLUMN='RPKM (day 0)' \
        TERMS="$COHORT/terms.gmt" STARTS=2 DRAWS=199 "${@:2}"
}

# has_listed_files EXAMPLE FOLDER: every file that the README's tables name is there, with a result.
has_listed_files() {
    local file count=0
    while read -r file; do
        [ "$(wc -l <"$2/${file/NAME/third}")" -gt 1 ] || { echo "no result in $file"; return 1; }
        count=$((count + 1))
    done < <(grep '^|' "$SOURCE/examples/$1/README.md" | grep -Eo '[`][A-Za-z0-9./-]+\.(tsv|bed|json|html)' | cut -c2-)
    [ $count -gt 5 ]
}

@test "domains: every table is made, the planted truth is in them, and reruns do what changed" {
    slow_test
    paper domains STATES=3 OTHER_SAMPLE=later
    [ ! -e expanded ]
    at=results/3-states
    has_listed_files domains $at
    grep -q '<svg' $at/report.html
    between "$(wc -l <$at/domains.bed)" 28 32
    between "$(column_of p_anywhere <$at/expression-variance.tsv)" 0 0.01
    same "$(column_of changed_share <$at/changed-domains.tsv | awk '$1 > 0.5' | wc -l)" 3
    grep -q $'\tsmell\t' $at/enrichment.tsv

    run -0 paper domains STATES=3 OTHER_SAMPLE=later
    [[ $output != *chromdom* ]]
    run -0 paper domains STATES=3 FDR=0.5 $at/domains.bed
    [[ $output = *'chromdom lrt'* && $output != *'chromdom train'* ]]
    touch "$COHORT/later/H3K27me3.bed"
    run -0 paper domains STATES=3 OTHER_SAMPLE=later results/other-scores.crs
    [[ $output = *'chromdom bin'*other-bins.crs* ]]

    paper domains STATES=3 OTHER_SAMPLE=later PAPER=yes $at/{genes,changes}.tsv >commands
    same "$(column_of q <$at/genes.tsv)" "$(column_of q_chisq <$at/genes.tsv)"
    grep -q 'compare --one-way' commands

    # Of two different values, the larger lies 1 / sqrt(2) standard deviations above their mean.
    awk -F, -v OFS=, '{ print $0, (NR == 1 ? "day 9" : -1) }' "$COHORT/expression.csv" >lines.csv
    paper domains STATES=3 EXPRESSION=lines.csv CELL_LINES='day*' $at/genes.tsv $at/expression-variance.tsv
    near "$(column_of 'z_RPKM (day 0)' <$at/genes.tsv | sed -n 1p)" 0.70711 0.00001
}

@test "regression: every table is made, and the planted truth is in them" {
    slow_test
    awk 'NR % 3 == 0 { print $4 }' "$COHORT/genes.bed" >"$ODD.txt"
    paper regression STATES=2 ROUNDS=2 STEP=1000 ISLANDS="$COHORT/islands.bed" DROP='H3K4*' SET_third="$ODD.txt"
    [ ! -e expanded ]
    has_listed_files regression results
    grep -q '<svg' results/report.html
    [ -s results/sets/CpG/added.tsv ]
    between "$(column_of p_conditional <results/dropped.tsv | tail -1)" 0 1e-6
    between "$(column_of r2 <results/cross-validation.tsv | head -1)" 0.7 0.95
    # Profiles are counts, which are never negative, and not normal scores.
    between "$(column_of minimum <results/profile-summary.tsv | sort -g | head -1)" 0 1
}

@test "regression: one state still gives a report, and one masked base drops a gene" {
    awk -v OFS='\t' '$6 == "+" && ++plus % 2 { print $1, $2, $2 + 1, $4 }' "$COHORT/genes.bed" >repeats.bed
    paper regression STATES=1 ROUNDS=1 STEP=1000 TERMS= REPEATS=repeats.bed
    between "$(wc -l <repeats.bed)" 20 10000
    exits 1 grep -wFf <(cut -f 4 repeats.bed) results/genes.tsv
    grep -qwFf <(cut -f 4 "$COHORT/genes.bed") results/genes.tsv
    [ ! -s results/profile-differences.tsv ]
    grep -q '<svg' results/report.html
}

@test "wrong settings are named" {
    fails 2 'SHEET is not set' example domains GENES=x
    fails 2 'there is no setting TERM' paper domains TERM=x
    fails 2 'PAPER must be yes or no' paper domains PAPER=1
    fails 2 'OUT must be one word' paper domains OUT='a b'
    fails 2 'has several samples; set SAMPLE' paper domains SAMPLE=
    fails 2 'has no SAMPLEDATA_HG18' example encode-chr11 CHROMHMM=nowhere
}

@test "encode-chr11: some state marks the promoters" {
    slow_test
    [ -d /usr/share/doc/chromhmm/examples/SAMPLEDATA_HG18 ] || skip 'chromhmm-example is not installed'
    example encode-chr11 STATES=5
    has_listed_files encode-chr11 results
    between "$(awk 'NR == 1 || /CpGIsland/' results/overlap.tsv | column_of fold | sort -g | tail -1)" 10 200
}
