# Makes a test fail on a status that the shell drops, as in `same "$(chromdom ... | wc -l)" 0`.
# helpers.bash loads this, and hidden_failures.bats tests it.
#
# Two watchers leave records in WATCH_FOLDER, which is read when the test has ended:
#
# - watch/chromdom stands first on PATH, and so sees each call of chromdom, whoever makes it.
# - An ERR trap sees any other command of a test that fails in a subshell, such as $(...) or <(...).
#   As with `set -e`, the shell exempts a command whose status is tested, and all that it calls.
#
# A test declares the failures that it expects with `fails`, `exits` or `stages_may_exit`.

# start_watching FOLDER
start_watching() {
    export WATCH_FOLDER=$1 WATCH_PROGRAM=$BUILD/bin/chromdom WATCH_STATUS='' WATCH_ONCE=''
    mkdir -p "$WATCH_FOLDER"
}

# In the test's own shell, bats's handler stays in charge. The trap has to be one simple command, or
# bats would name the wrong line.
watch_subshells() {
    local -a words
    eval "words=($(trap -p ERR))" # trap -- HANDLER ERR
    WATCH_HANDLERS=("${words[2]}" record_failure)
    trap '"${WATCH_HANDLERS[BASH_SUBSHELL > 0]}" $? "${PIPESTATUS[@]}"' ERR
}

# record_failure STATUS...: of a command and of its stages. 141 means that a reader had seen enough.
record_failure() {
    local code file=${BASH_SOURCE[1]/*.src/$BATS_TEST_FILENAME} # bats runs a copy, named *.src
    local place="${file##*/}, line ${BASH_LINENO[0]}"
    for code; do
        ((code == 0 || code == 141)) ||
            ln -sfn "status $code in a subshell: $place" "$WATCH_FOLDER/$BASHPID.$((++WATCH_COUNT)).failed"
    done
}

# Gives calls in the background five seconds to end, and names those that have no recorded end.
all_calls_ended() {
    local started=("$WATCH_FOLDER"/*.started) ended=("$WATCH_FOLDER"/*.ended) call pid tries=100 lost=0
    [ "${started[*]%.*}" != "${ended[*]%.*}" ] || return 0
    for call in "${started[@]%.*}"; do
        pid=${call##*/}
        while [ ! -e "$call.ended" ] && kill -0 "$pid" 2>/dev/null && ((tries-- > 0)); do sleep 0.05; done
        [ -e "$call.ended" ] || lost=$((lost + 1))
    done
    ((lost == 0)) || { echo "$lost calls of chromdom were killed, or still run"; return 1; }
}

nothing_failed() {
    local code=0 failed
    all_calls_ended || code=1
    failed=("$WATCH_FOLDER"/*.failed)
    [ -L "${failed[0]}" ] || return $code
    readlink "${failed[@]}" | sort -u | sed 's/^/undeclared /'
    return 1
}

# allow_once STATUS COMMAND...: runs the command, in which one call of chromdom may exit with STATUS.
# A second one is a stage that was not meant to fail.
allow_once() {
    WATCH_STATUS=$1 WATCH_ONCE=$WATCH_FOLDER/$BASHPID.$((++WATCH_COUNT)).once "${@:2}"
}

# exits STATUS COMMAND...: the command exits with STATUS. Its output goes where it would have gone.
exits() {
    local exits_with=0
    allow_once "$@" || exits_with=$?
    [ $exits_with = "$1" ] || { echo "wanted status $1; got $exits_with from: ${*:2}" >&2; return 1; }
}

# fails STATUS TEXT COMMAND...: the command exits with STATUS and says TEXT on standard error.
fails() {
    local expected=$1 text=$2 said code=0
    shift 2
    said=$(allow_once "$expected" "$@" 2>&1 >/dev/null) || code=$?
    [[ $code = "$expected" && $said = *"$text"* ]] ||
        { echo "wanted status $expected and '$text'; got $code and '$said'"; return 1; }
}

# stages_may_exit STATUS COMMAND...: any number of calls of chromdom in the command may exit with
# STATUS. This checks nothing, and returns the command's own status.
stages_may_exit() {
    WATCH_STATUS=$1 WATCH_ONCE='' "${@:2}"
}
