#!/bin/bash
# Run by conda build, which sets PREFIX, CPU_COUNT and the compiler's variables.
set -euo pipefail
csv=$PWD/libcsv
read -ra flags <<<"$CFLAGS"
"$CC" "${flags[@]}" -c "$csv/libcsv.c" -o "$csv/libcsv.o"
"$AR" rcs "$csv/libcsv.a" "$csv/libcsv.o"

autoreconf --force --install chromdom
mkdir objects
cd objects
../chromdom/configure --prefix="$PREFIX" CPPFLAGS="$CPPFLAGS -isystem $csv" LDFLAGS="$LDFLAGS -L$csv"
make -j "$CPU_COUNT" install
