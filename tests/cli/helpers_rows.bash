# Tiny streams, written and read as rows with spaces between the cells.

# stream FILE ROW...: imports the rows, of which the first is the header.
stream() {
    local file=$1
    shift
    printf '%s\n' "$@" | tr ' ' '\t' | chromdom import -q -o "$file"
}

# flat <TEXT: one line, with spaces between cells and | between rows.
flat() {
    tr '\t' ' ' | paste -sd'|'
}

# cells COLS <STREAM: those columns, flat and with no header.
cells() {
    chromdom view --no-header -c "$1" | flat
}

# rounded COLS <STREAM: the same to four decimals.
rounded() {
    chromdom view --no-header -c "$1" |
        awk '{ for (i = 1; i <= NF; i++) if ($i != "NA") $i = sprintf("%.4f", $i) + 0; print }' | flat
}

# attribute COLUMN KEY <STREAM
attribute() {
    chromdom view --format header |
        jq -c --arg name "$1" --arg key "$2" '.columns[] | select(.name == $name) | .attributes[$key]'
}

# many_bins FILE BINS: two chromosomes of simulated counts (n) and of mostly distinct reals (x).
many_bins() {
    awk -v bins="$2" 'BEGIN {
        srand(1); print "chrom\tstart\tend\tn\tx"
        for (c = 1; c <= 2; c++) for (i = 0; i < bins; i++)
            printf "chr%d\t%d\t%d\t%d\t%.6g\n", c, i * 200, i * 200 + 200, -3 * log(1 - rand()), rand() * 8 - 3
    }' >"$1.tsv"
    chromdom import -q "$1.tsv" -o "$1"
}

# table FILE ROW...: writes the rows with tabs, making the folder if need be.
table() {
    local file=$1
    shift
    mkdir -p "$(dirname "$file")"
    printf '%s\n' "$@" | tr ' ' '\t' >"$file"
}
