#!/bin/bash
# Run by conda build, which sets PREFIX, CPU_COUNT and the compiler's variables.
set -euo pipefail
autoreconf --force --install chromdom
mkdir objects
cd objects
../chromdom/configure --prefix="$PREFIX"
make -j "$CPU_COUNT" install
