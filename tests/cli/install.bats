#!/usr/bin/env bats
# An installation of this build, moved elsewhere. tests/slow/install.bats rebuilds from nothing.
load helpers

setup_file() {
    make -s -C "$BUILD" install DESTDIR="$BATS_FILE_TMPDIR/stage" prefix=/opt/x >/dev/null
    export MOVED="$BATS_FILE_TMPDIR/moved here"
    mv "$BATS_FILE_TMPDIR/stage/opt/x" "$MOVED"
}

# states PROGRAM: fits and decodes two obvious levels, with nothing else of chromdom's on PATH.
states() {
    printf '%s\n' x 0.1 0.3 0.2 0.4 9.1 9.3 9.2 9.4 >levels.tsv
    use_only "$1"
    chromdom import -q levels.tsv | chromdom train -q -k 2 -e gaussian | chromdom decode -q | chromdom view |
        column_of state | uniq -c | awk '{ print $1 }' | xargs
}

@test "a moved installation finds its filters and plugins" {
    same "$(states "$MOVED/bin/chromdom")" '4 4'
}

@test "so it does through a symbolic link" {
    ln -s "$MOVED/bin/chromdom" link
    same "$(states ./link)" '4 4'
}

@test "it uses its own filters and plugins, never the build's" {
    cp -r "$MOVED" copy
    rm copy/libexec/chromdom/emissions/gaussian.*so copy/libexec/chromdom/lrt
    printf '%s\n' x 1.5 2.5 4.5 | chromdom import -q -o levels.crs
    use_only copy/bin/chromdom
    run -0 exits 1 chromdom train -k 1 -e gaussian levels.crs -o fitted.crs
    [[ $output = *plugin*gaussian* ]]
    fails 2 'is not a filter' chromdom lrt
}

@test "it has every manual page, the header, the completion and the examples" {
    for page in "$SOURCE"/man/*; do
        cmp "$page" "$MOVED/share/man/man${page##*.}/${page##*/}"
    done
    [ -f "$MOVED/include/chromdom/plugin.h" ]
    [ -f "$MOVED/share/bash-completion/completions/chromdom" ]
    [ -x "$MOVED/share/doc/chromdom/examples/demo/run" ]
}

@test "the conda recipe has this version" {
    same "chromdom $(sed -n 's/^  version: //p' "$SOURCE/packaging/conda/meta.yaml")" "$(chromdom --version)"
}
