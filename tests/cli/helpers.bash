# Shared by the pipeline tests: `load helpers`. Each test runs in an empty folder of its own.
bats_require_minimum_version 1.5.0

SOURCE=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
BUILD=${CHROMDOM_BUILD:-$SOURCE/build}
DATA=${CHROMDOM_TEST_DATA:-}
PATH=$SOURCE/tests/cli/watch:$PATH
export SOURCE BUILD DATA
set -o pipefail

# shellcheck source=tests/sanitizers.bash
source "$SOURCE/tests/sanitizers.bash"
# shellcheck source=tests/cli/helpers_watch.bash
source "$SOURCE/tests/cli/helpers_watch.bash"

# bats reads a file once for setup_file, and once more for each test.
[ -n "${BATS_TEST_NAME:-}" ] || start_watching "$BATS_FILE_TMPDIR.watch"

# A file may define before_test and after_test. It cannot replace the three functions below, since
# that would end the watch: bash refuses with "readonly function".
before_test() { :; }
after_test() { :; }

setup() {
    start_watching "$BATS_TEST_TMPDIR.watch"
    watch_subshells
    cd "$BATS_TEST_TMPDIR" || return
    before_test
}

teardown() {
    local code=0
    after_test || code=$?
    nothing_failed && return $code
}

teardown_file() {
    nothing_failed
}

readonly -f setup teardown teardown_file

# use_only PROGRAM: from now on `chromdom` runs that installed copy, and PATH has only the system's folders.
use_only() {
    export WATCH_PROGRAM=$1 PATH=$SOURCE/tests/cli/watch:/usr/bin:/bin
}

need_data() {
    [ -d "$DATA" ] || skip "CHROMDOM_TEST_DATA names no folder of real data"
}

is_sanitized() {
    grep -q __asan_init "$BUILD/libexec/chromdom/view"
}

# For a test that needs the ordinary build: one that is slow under the sanitizers, or of the wide plugins.
slow_test() {
    if is_sanitized; then skip "it runs only without the sanitizers"; fi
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

# column_of NAME <TABLE: the values of one column of a TSV table.
column_of() {
    awk -F'\t' -v name="$1" '
        NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) at = i; if (!at) exit 1; next }
        { print $at }'
}
