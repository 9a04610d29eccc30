#!/usr/bin/env bats
# No test can pass on a crash. These run small tests of their own, against a stand-in for chromdom.
load helpers

# The stand-in prints a line, and then ends as its first argument says.
before_test() {
    mkdir -p build/bin
    cat >build/bin/chromdom <<'END'
#!/bin/sh
ulimit -c 0
echo line
case $1 in
crash) kill -SEGV $$ ;;
abort) kill -ABRT $$ ;;
late) sleep 0.3 && kill -SEGV $$ ;;
refuse) echo refused >&2 && exit 1 ;;
flood) exec yes ;;
hang) touch hanging && exec sleep 60 ;;
esac
END
    chmod +x build/bin/chromdom
}

# inner_tests [PREAMBLE] <BODIES: runs a test for each line, and leaves bats's report in ./report.
inner_tests() {
    cat >bodies
    {
        printf 'load %q\n' "$SOURCE/tests/cli/helpers" "$SOURCE/tests/cli/every_filter"
        echo "${1:-}"
        awk '{ printf "@%s \"line %d\" {\n%s\n}\n", "test", NR, $0 }' bodies
    } >inner.bats
    env -i PATH="$PATH" TMPDIR="$PWD" CHROMDOM_BUILD="$PWD/build" \
        "$BATS_ROOT/bin/bats" --tap inner.bats >report 2>&1 3>&- </dev/null || [ $? = 1 ]
    cat report
}

# all_caught TEXT <BODIES: each test ran to its end, and then failed with TEXT.
all_caught() {
    sed 's/$/; echo reached the end/' | inner_tests
    same "$(awk -v text="$1" '
        /^(not )?ok/ { failed = /^not/; ended = 0; number = $3 }
        $0 == "# reached the end" { ended = 1 }
        failed && ended && index($0, text) { print number; failed = 0 }' report)" "$(seq "$(wc -l <bodies)")"
}

@test "a crash fails a test, however the shell drops its status" {
    all_caught 'undeclared status 139: chromdom crash' <<'END'
between "$(chromdom crash | wc -l)" 0 2
f() { local x=$(chromdom crash); }; f
export x=$(chromdom crash)
cat <(chromdom crash)
cat <<<"$(chromdom crash)"
[ -z "$(chromdom crash >/dev/null)" ]
for x in $(chromdom crash); do :; done
same "$(chromdom crash)" "$(chromdom crash)"
x=$(chromdom crash; echo more)
chromdom crash || true
chromdom crash && false
! chromdom crash
run chromdom crash
run ! chromdom crash
f() { chromdom crash; true; }; if f; then :; fi
check() { chromdom crash; true; }; for_each_filter check none
chromdom crash & wait
set +o pipefail; chromdom crash | cat
(ulimit -f 0; chromdom crash >/dev/null 2>&1 || true)
END
}

@test "a crash fails a test, whichever program made the call" {
    all_caught 'undeclared status 139: chromdom crash' <<'END'
bash -c 'chromdom crash | cat'
sh -c 'chromdom crash; true'
env A=1 chromdom crash || true
timeout 60 chromdom crash || true
echo crash | xargs chromdom || true
printf 'all:\n\tchromdom crash | cat\n' | make -f -
END
}

@test "so does an error that was not declared, and a crash after the test's last line" {
    all_caught 'undeclared status 1' <<'END'
same "$(chromdom refuse)" line
run chromdom refuse
fails 1 refused chromdom refuse; chromdom refuse || true
chromdom late &>/dev/null & until [ -e "$WATCH_FOLDER/$!.started" ]; do sleep 0.01; done
END
}

@test "a call that was killed fails a test" {
    all_caught 'were killed' <<'END'
chromdom hang & until [ -e hanging ]; do sleep 0.01; done; kill -KILL $!; wait
END
}

@test "a declared failure does not cover another stage" {
    all_caught 'undeclared status' <<'END'
fails 1 refused bash -c 'chromdom abort >/dev/null | chromdom refuse'
fails 1 refused bash -c 'chromdom refuse >/dev/null | chromdom refuse'
fails 1 refused chromdom refuse "$(chromdom refuse)"
exits 1 bash -c 'chromdom crash >/dev/null | chromdom refuse'
stages_may_exit 1 bash -c 'chromdom abort >/dev/null | chromdom refuse | cat'
END
}

@test "any other command that fails in a subshell fails a test" {
    all_caught 'in a subshell' <<'END'
same "$(echo a | column_of b)" "$(echo a | column_of c)"
same "$(no-such-program | wc -l)" 0
same "$(false; echo a)" a
f() { local x=$(cat absent); }; f
cat <(cat absent)
for x in $(cat absent); do false; done
same "$(false | yes | head -1)" y
same "$("$WATCH_PROGRAM" crash)" line
same "$(exits 1 chromdom fine)" line
check() { same "$(cat absent)" ""; }; for_each_filter check none
check() { false; true; }; for_each_filter check none
END
}

@test "a sanitizer's finding is never taken for an ordinary error" {
    cat >faulty.c <<'END'
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    fputs("refused\n", stderr);
    volatile char *bytes = malloc(1);
    volatile int sum = 2147483647;
    if (argv[1][0] == 'b') bytes[argc] = 0;
    if (argv[1][0] == 's') sum += argc;
    free((void *)bytes);
    return 1;
}
END
    cc -w -fsanitize=address,undefined faulty.c -o build/bin/chromdom || skip "cc has no sanitizers"
    all_caught 'undeclared status 134' <<'END'
fails 1 refused chromdom bounds || true
fails 1 refused chromdom sum || true
END
}

@test "setup_file, before_test and after_test are watched" {
    for hook in setup_file before_test after_test; do
        inner_tests "$hook() { chromdom crash || true; }" <<<true
        grep -q '^not ok' report
        grep -q 'undeclared status 139' report
    done
}

@test "a file cannot replace the functions that keep watch, or do without them" {
    for hook in setup teardown teardown_file; do
        inner_tests "$hook() { :; }" <<<true
        grep -q "$hook: readonly function" report
        exits 1 grep '^ok' report
    done
    same "$(awk 'FNR == 1 { files[FILENAME] } /^load (\.\.\/cli\/)?helpers$/ { delete files[FILENAME] }
        END { for (file in files) print file }' "$SOURCE"/tests/*/*.bats)" ""
}

@test "an ordinary failure is still reported with its own line" {
    inner_tests <<<'[ 1 = 2 ]'
    grep -qF "\`[ 1 = 2 ]' failed" report
}

@test "honest tests pass" {
    inner_tests <<'END'
same "$(chromdom fine)" line
same "$(chromdom flood | head -1)" line
cat <(chromdom fine); chromdom fine & wait $!
fails 1 refused chromdom refuse; fails 1 refused chromdom refuse
fails 1 refused bash -c 'chromdom flood | chromdom refuse'
f() (ulimit -f 0; chromdom refuse); fails 1 refused f
echo | fails 1 refused chromdom refuse
same "$(exits 1 chromdom refuse 2>&1 | xargs)" "line refused"
run -0 exits 1 chromdom refuse
stages_may_exit 1 bash -c 'chromdom refuse >/dev/null | chromdom refuse | cat'
same "$(echo a | grep -c b || true)" 0
same "$(echo a | exits 1 grep -c b)" 0
run ! grep a /dev/null
check() { fails 1 refused chromdom refuse && same "$(chromdom fine)" line; }; for_each_filter check none
"$WATCH_PROGRAM" hang & kill -KILL $!; exits 137 wait $!
END
    same "$(grep -c '^ok' report)" "$(wc -l <bodies)"
}
