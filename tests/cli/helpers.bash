# Shared by the pipeline tests: `load helpers`. Each test runs in an empty folder of its own.
bats_require_minimum_version 1.5.0

SOURCE=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
BUILD=${CHROMDOM_BUILD:-$SOURCE/build}
DATA=${CHROMDOM_TEST_DATA:-}
PATH=$BUILD/bin:$PATH
export SOURCE BUILD DATA

setup() {
    set -o pipefail
    cd "$BATS_TEST_TMPDIR" || return
}

need_data() {
    [ -d "$DATA" ] || skip "CHROMDOM_TEST_DATA names no folder of real data"
}

need_program() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

# same ACTUAL EXPECTED
same() {
    [ "$1" = "$2" ] || { diff <(printf '%s\n' "$2") <(printf '%s\n' "$1") | head -20; return 1; }
}

# between VALUE LOW HIGH
between() {
    awk -v x="$1" -v low="$2" -v high="$3" 'BEGIN { exit !(x ~ /^-?[0-9.]/ && x >= low && x <= high) }' ||
        { echo "'$1' is not between $2 and $3"; return 1; }
}

# near VALUE EXPECTED TOLERANCE
near() {
    between "$1" "$(awk -v x="$2" -v d="$3" 'BEGIN { printf "%.17g", x - d }')" \
        "$(awk -v x="$2" -v d="$3" 'BEGIN { printf "%.17g", x + d }')"
}

# fails STATUS TEXT COMMAND...: the command exits with STATUS and says TEXT on standard error.
fails() {
    local expected=$1 text=$2 said code=0
    shift 2
    said=$("$@" 2>&1 >/dev/null) || code=$?
    [[ $code = "$expected" && $said = *"$text"* ]] ||
        { echo "wanted status $expected and '$text'; got $code and '$said'"; return 1; }
}

# column_of NAME <TABLE: the values of one column of a TSV table.
column_of() {
    awk -F'\t' -v name="$1" '
        NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) at = i; if (!at) exit 1; next }
        { print $at }'
}
