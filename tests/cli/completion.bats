#!/usr/bin/env bats
# Bash completion, called as the shell calls it.
load helpers

# offers WORD...: what is offered for the last word of a command line.
offers() {
    trap - ERR # as in a user's shell, where a grep that finds nothing is no failure
    # shellcheck source=packaging/bash/chromdom
    source "$SOURCE/packaging/bash/chromdom"
    COMP_WORDS=(chromdom "$@") COMP_CWORD=$#
    _chromdom chromdom "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
}

@test "every filter is offered, and nothing else" {
    same "$(offers '' | tr ' ' '\n' | grep -v '^-' | sort)" \
        "$(basename -s .c "$SOURCE"/filters/*.c | grep -vx chromdom | sort)"
    same "$(offers help tr)" train
}

@test "a filter on PATH is offered" {
    printf '#!/bin/sh\n' >chromdom-mine && chmod +x chromdom-mine
    same "$(PATH=$PWD:$PATH offers mi)" mine
}

@test "every option in every filter's table is offered" {
    for file in "$SOURCE"/filters/*.c; do
        filter=$(basename "$file" .c)
        [ "$filter" != chromdom ] || continue
        offered=" $(offers "$filter" --) "
        for option in output seed $(sed -En "s/^ *\{\"([a-z0-9-]+)\", *(0|'.'),.*/\1/p" "$file"); do
            [[ $offered = *" --$option "* ]] || { echo "$filter lacks --$option"; return 1; }
        done
    done
}

@test "values are offered: choices, files and plugins, but nothing for a number" {
    touch ready.json
    same "$(offers decode --method '')" 'viterbi posterior'
    same "$(offers decode --method = p)" posterior
    same "$(offers train --init r)" 'random ready.json'
    same "$(offers train -e pois)" poisson
    same "$(offers train -k '')" ''
    same "$(offers decode --posteriors --met)" --method
    same "$(stages_may_exit 2 offers nonsense --)" ''
}
