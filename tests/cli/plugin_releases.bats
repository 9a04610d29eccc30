#!/usr/bin/env bats
# Plugins of other releases, the installed headers, and the BLAS that plugins run on.
load helpers
load helpers_regression

setup_file() {
    make -s -C "$BUILD" install DESTDIR="$BATS_FILE_TMPDIR/stage" prefix=/opt/x >/dev/null
    export HEADERS=$BATS_FILE_TMPDIR/stage/opt/x/include
}

# compiles ARGUMENT...: against the installed headers alone, with no warning.
compiles() {
    local blas
    read -r -a blas <<<"$(pkg-config --cflags openblas)"
    cc -fsyntax-only -Wall -Wextra -Werror -I "$HEADERS" "${blas[@]}" "$@"
}

@test "the installed headers are those of 0.1.0, and the manual names each" {
    same "$(cd "$HEADERS" && LC_ALL=C && echo */*)" "$(printf 'chromdom/%s.h\n' averages climb family gamma \
        histogram independent linear lookup matrix normal normals plugin vector | xargs)"
    for header in "$HEADERS"/chromdom/*; do
        grep -qw "${header##*/}" "$SOURCE/man/chromdom-plugin.7"
        echo "#include <chromdom/${header##*/}>" | compiles -x c -
    done
}

@test "families of 0.1.0 that use every header, and today's, compile against the installed headers" {
    compiles "$SOURCE"/tests/abi1/families/*.c "$SOURCE"/plugins/*.c
    compiles -M "$SOURCE"/tests/abi1/families/*.c >used
    for header in "$HEADERS"/chromdom/*; do grep -qF "$header" used; done
}

@test "the structs that cannot grow have not, and the others have only at their ends" {
    cat >places.c <<'END'
#include <stdio.h>
#include "plugin.h"
#define SIZE(type) printf(#type " %zu\n", sizeof(type));
#define AT(type, member) printf(#type "." #member " %zu\n", offsetof(type, member));
int main(void) {
    SIZE(cd_plugin_column) SIZE(cd_plugin_parameter) SIZE(cd_plugin_layout)
    AT(cd_plugin_column, library_size) AT(cd_plugin_parameter, optional) AT(cd_plugin_layout, iterative)
    AT(cd_plugin_setup, options) AT(cd_plugin_records, sample) AT(cd_plugin_random, binomial)
    AT(cd_plugin, create) AT(cd_plugin, randomize)
}
END
    cc -I "$SOURCE/tests/abi1" places.c -o released
    cc -I "$HEADERS/chromdom" places.c -o present
    ./released >released.txt
    ./present | cmp - released.txt
}

@test "a descriptor may be smaller than the host's, or larger" {
    genes | chromdom import -q -o genes.crs
    for flag in -ULATER -DLATER; do
        cc -O1 -shared -fPIC "$flag" "$SOURCE/tests/plugins/resized.c" -o resized.so -lm
        chromdom plugins -q --check ./resized.so >checks.tsv
        chromdom train -q -k 2 -e ./resized.so:z -e 'regression:y~a' genes.crs |
            chromdom regress -q --plugin ./resized.so >"summary$flag.tsv"
    done
    cmp summary-ULATER.tsv summary-DLATER.tsv
}

@test "every filter that links OpenBLAS refuses its serial build" {
    need_program readelf
    cc -shared -fPIC "$SOURCE/tests/plugins/openblas.c" -o stand-in.so
    fitted -e 'regression:y~a,b' | chromdom decode -q | chromdom lrt -q -n 19 --fdr 0.5 -o in.crs
    printf 'chr1\t%d\t%d\tr\t0\t+\n' 0 50 900 950 | chromdom bin -q a=- -o bins.crs
    export ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0
    linked=0
    for filter in "$BUILD"/libexec/chromdom/*; do
        [[ -f $filter && $(readelf -d "$filter") = *libopenblas* ]] || continue
        linked=$((linked + 1))
        if [[ $filter = */qc ]]; then input=bins.crs; else input=in.crs; fi
        LD_PRELOAD=$PWD/stand-in.so fails 1 'install libopenblas0-pthread' chromdom "${filter##*/}" $input
        for threading in 1 2; do
            OPENBLAS_BUILD=$threading LD_PRELOAD=$PWD/stand-in.so chromdom "${filter##*/}" $input >out
        done
    done
    between $linked 2 99
}

@test "so does a filter whose plugin brings OpenBLAS in" {
    cc -shared -fPIC "$SOURCE/tests/plugins/openblas.c" -o "$PWD/libstand-in.so"
    cc -shared -fPIC "$SOURCE/tests/abi1/unit-normal.c" -Wl,--no-as-needed "$PWD/libstand-in.so" -o linked.so -lm
    genes | chromdom import -q -o genes.crs
    fails 1 'plugin ./linked.so: this OpenBLAS is the serial build' chromdom train -k 2 -e ./linked.so:y genes.crs
    OPENBLAS_BUILD=1 chromdom train -q -k 2 -e ./linked.so:y genes.crs -o out.crs
}
