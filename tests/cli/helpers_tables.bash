# For the tests that write small tables: `load helpers_tables`.

# table ROW...: tab-separated lines, from rows with spaces between their cells.
table() {
    printf '%s\n' "$@" | tr ' ' '\t'
}

# imported [OPTION...] <TABLE: the table as import reads it.
imported() {
    chromdom import -q "$@" | chromdom view
}

# in_header FILTER <STREAM: what the jq filter finds in the stream's header.
in_header() {
    chromdom view --format header | jq -c "$1"
}

# with_role ROLE <STREAM: the names of the columns of that role.
with_role() {
    in_header "[.columns[] | select(.role == \"$1\") | .name] | join(\" \")" | tr -d '"'
}
