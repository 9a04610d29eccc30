#!/usr/bin/env bats
# The manual is true: its commands run on the simulated files, and it agrees with each --help.
load helpers

setup_file() {
    command -v samtools >/dev/null || return 0
    "$SOURCE/examples/demo/make-files" "$BATS_FILE_TMPDIR/simulated"
}

filters() { find "$SOURCE/filters" -name '*.c' ! -name chromdom.c -printf '%f\n' | sed 's/\.c$//' | sort; }

documents() {
    find "$SOURCE"/*.md "$SOURCE"/{docs,examples} -name '*.md'
}

# Moves to a new copy of the simulated files.
fresh_folder() {
    need_program samtools
    cd "$(mktemp -d "$BATS_TEST_TMPDIR/XXXXXX")" && cp -p "$BATS_FILE_TMPDIR"/simulated/*.* . &&
        ln -s "$BATS_FILE_TMPDIR/simulated/study" .
}

# runs NAME SCRIPT: there are commands, and every stage of each succeeds. What they print is kept in
# `printed`. Status 141 is that of a stage whose reader, such as head, had seen enough.
runs() {
    [[ $2 = *chromdom* ]] || { echo "$1: no commands were found"; return 1; }
    # shellcheck disable=SC2016 # expanded by the inner shell
    local check='for code in "${PIPESTATUS[@]}"; do ((code == 0 || code == 141)) || exit 1; done'
    bash -o pipefail -c "trap '$check' ERR; $2"$'\n:' >printed 2>said </dev/null ||
        { echo "$1:"; tail -5 said; return 1; }
}

# blocks LANGUAGE FILE: the lines of a Markdown file's code blocks in that language.
blocks() { awk -v fence='```'"$1" '/^```/ { inside = $0 == fence; next } inside' "$2"; }

# Each line of standard input was printed, but for white space and the rounding of its numbers.
was_printed() {
    awk '
        function alike(shown, real,    point) {
            if (shown !~ /^-?[0-9]+\.[0-9]+$/) return shown == real
            point = length(shown) - index(shown, ".")
            return (shown - real) ^ 2 <= (0.6 * 10 ^ -point) ^ 2
        }
        FILENAME != "-" { lines[++count] = $0; next }
        {
            for (line = 1; line <= count; line++) {
                if (split(lines[line], words) != NF) continue
                for (i = 1; i <= NF && alike($i, words[i]); i++) continue
                if (i > NF) next
            }
            print "never printed: " $0
            wrong = 1
        }
        END { exit wrong }' printed said -
}

# The blocks marked sh run in order, and print what the blocks marked text show.
document_runs() {
    fresh_folder
    runs "$1" "$(blocks sh "$SOURCE/$1" | grep -v '^\./bootstrap ')"
    blocks text "$SOURCE/$1" | was_printed
}

# section NAME PAGE: the source of one section of a manual page.
section() { awk -v name="$1" '/^\.SH/ { inside = $2 == name; next } inside' "$2"; }

# A page's examples as a reader sees them.
examples_of() {
    { printf '.nf\n'; section EXAMPLES "$1" | sed -n '/^\.EX/,/^\.EE/p' | grep -v '^\.E[XE]'; } |
        groff -Tascii -P-c | grep .
}

# Each of these two prints a line for each option, such as "-k --states".
options_of_help() {
    chromdom "$1" --help | sed -nE 's/^  (-.|  )[, ] (--[a-z0-9-]+).*/\1 \2/p' | sed 's/^ *//' | sort
}

options_of_page() {
    section OPTIONS "$SOURCE/man/$1.1" | sed -n '/^\.T[PQ]/{n;p}' | sed -E 's/\\f[BIRP]|\\//g; s/[",]/ /g' |
        sed -nE 's/^(\.[BIR]+)? *(-[a-z] )?[^-]*(--[a-z0-9-]+).*/\2\3/p'
}

@test "a failing stage, a page with no commands and a figure that was not printed are all noticed" {
    exits 1 runs example 'chromdom view absent.crs | cat; chromdom --version'
    run ! runs example ''
    runs example 'chromdom --version; yes | head -1; echo size 0.126'
    was_printed <<<'size 0.13'
    run ! was_printed <<<'size 0.12'
}

@test "the README's commands run" {
    slow_test
    document_runs README.md
}

@test "the tutorial's commands run, and print what it shows" {
    slow_test
    document_runs docs/tutorial.md
}

@test "the study's commands run, and print what it shows" {
    slow_test
    document_runs docs/study.md
}

@test "the commands for ChromHMM's users run" {
    slow_test
    document_runs docs/chromhmm.md
}

@test "the papers' procedures run" {
    slow_test
    document_runs docs/methods.md
}

@test "the examples of every manual page run" {
    slow_test
    need_program groff
    wrong=0
    for page in "$SOURCE"/man/*.1 $(grep -l '^\.SH EXAMPLES' "$SOURCE"/man/*.[57]); do
        fresh_folder
        runs "${page##*/}" "$(examples_of "$page")" || wrong=1
    done
    same $wrong 0
}

@test "the example of every --help runs" {
    slow_test
    wrong=0
    for filter in '' $(filters); do
        fresh_folder
        runs "chromdom $filter --help" "$(chromdom ${filter:+"$filter"} --help | sed -n '/^Example:/,/^$/s/^  //p')" || wrong=1
    done
    same $wrong 0
}

@test "each --help and its page list the same options" {
    slow_test
    wrong=0
    for filter in $(filters); do
        in_pages=$({ options_of_page chromdom; options_of_page "chromdom-$filter"; } | sort)
        same "$in_pages" "$(options_of_help "$filter")" || { echo "in $filter"; wrong=1; }
    done
    same $wrong 0
    between "$(options_of_help train | wc -l)" 15 50
}

@test "each value that --help offers for an option is in the page" {
    slow_test
    for filter in $(filters); do
        chromdom "$filter" --help | sed -nE 's/^  (-., |    )--[a-z0-9-]+ ([^ ]*\|[^ ]*).*/\2/p' | tr '|' '\n' |
            sed '/[A-Z]/d' | while read -r value; do
                sed -E 's/\\f[BIRP]|\\//g' "$SOURCE/man/chromdom-$filter.1" | grep -w -- "$value" >/dev/null ||
                    echo "$filter $value"
            done
    done >undocumented
    same "$(cat undocumented)" ""
}

@test "the front command lists every filter, and every filter has a page" {
    same "$(chromdom --help | sed -nE '/^Example:/q; s/^  ([a-z-]+)  .*/\1/p' | sort)" "$(filters)"
    same "$(find "$SOURCE/man" -name 'chromdom-*.1' -printf '%f\n' | sed 's/^chromdom-//; s/\.1$//' | sort)" "$(filters)"
}

@test "the manual pages format without warnings" {
    slow_test
    need_program man
    for page in "$SOURCE"/man/*; do
        LC_ALL=C.UTF-8 MANWIDTH=80 man --warnings -l "$page" 2>&1 >/dev/null | sed "s|^|${page##*/}: |"
    done >warnings
    same "$(cat warnings)" ""
}

@test "every manual page that is named exists" {
    { documents | xargs -d '\n' cat; cat "$SOURCE"/man/*; } | sed 's/\\-/-/g' |
        grep -oE 'chromdom[a-z-]* ?\([157]\)' | sed -E 's/ ?\((.)\)/.\1/' | sort -u >named
    between "$(wc -l <named)" 25 100
    same "$(comm -23 named <(find "$SOURCE/man" -type f -printf '%f\n' | sort))" ""
}

@test "links lead to a file, and to a heading in it" {
    documents | while read -r document; do
        sed 's/](/\n&/g' "$document" | sed -nE '/^\]\(https?:/d; s/^\]\(([^)]*)\).*/\1/p' |
            while IFS='#' read -r file heading; do
                target=${file:+${document%/*}/$file}
                target=${target:-$document}
                if [ -n "$heading" ]; then
                    sed -nE 's/^#+ //p' "$target" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9\n-' | grep -x -- "$heading" >/dev/null
                else
                    [ -e "$target" ]
                fi && echo found || echo "$document: $file#$heading"
            done
    done >links
    same "$(sort -u links)" found
}
