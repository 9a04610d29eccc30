# For the tests of regressions: `load helpers_regression`.

# genes [COUNT [SEED]]: a table of simulated genes; tests/studies/regression-reference.R fits it.
# shellcheck disable=SC2120
genes() {
    awk -v genes="${1:-600}" -v seed="${2:-1}" -f "$SOURCE/tests/cli/regression_genes.awk"
}

# edited PROGRAM: those genes as a stream, after awk has run PROGRAM on each line.
edited() {
    genes | awk -F'\t' -v OFS='\t' -v CONVFMT=%.17g "$1; 1" | chromdom import -q
}

# A stream whose states are the true ones.
true_states() {
    # shellcheck disable=SC2016
    edited 'NR == 1 { $11 = "state" }'
}

# fitted OPTION...: the genes with a model of two states.
fitted() {
    genes | chromdom import -q | chromdom train -q -k 2 "$@"
}

# of_model FILTER <STREAM
of_model() {
    chromdom view --format model | jq -c "$1"
}

# agrees FILE COLUMN TOLERANCE VALUE...: the column holds the values, within a relative tolerance.
agrees() {
    local file=$1 column=$2 tolerance=$3
    shift 3
    paste <(column_of "$column" <"$file") <(printf '%s\n' "$@") | awk -F'\t' -v tolerance="$tolerance" '
        $1 == $2 { next }
        $1 !~ /[0-9]/ || $2 !~ /[0-9]/ || ($1 / $2 - 1) ^ 2 > tolerance ^ 2 { print "got " $1 " for " $2; wrong = 1 }
        END { exit wrong }'
}
