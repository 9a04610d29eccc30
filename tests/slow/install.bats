#!/usr/bin/env bats
# `make check-install`: from a tarball and from a clone to an installation that stands alone.
load ../cli/helpers

make_tarball() {
    make -s -C "$BUILD" dist >/dev/null
    tar -xf "$BUILD/$(chromdom --version | tr ' ' -).tar.gz" --one-top-level=source --strip-components=1
}

# Removes the sources, moves the installation, and goes from reads to a report with it alone.
runs_alone() {
    rm -rf source objects
    mv prefix moved
    use_only "$PWD/moved/bin/chromdom"
    run -0 moved/share/doc/chromdom/examples/demo/run demo
    between "$(sed -En 's/^Recovered ([0-9]+) of 30 .*/\1/p' <<<"$output")" 27 30
    chromdom report demo/decoded.crs -o page.html
    grep -q '<svg' page.html
}

@test "the tarball holds every tracked file, also when it is remade with no git" {
    [ -e "$SOURCE/.git" ] || skip 'this is no git checkout'
    make_tarball
    (cd source && find . -type f | cut -c3- | sort) >first
    same "$(git -C "$SOURCE" ls-files | sort | comm -23 - first)" ''
    git init -q . # a repository around the tarball is not its own
    (cd source && autoreconf --force --install && ./configure -q && make -s dist) >/dev/null
    same "$(tar -tf source/chromdom-*.tar.gz | grep -v '/$' | cut -d/ -f2- | sort)" "$(cat first)"
}

@test "from the tarball, built in its own tree" {
    make_tarball
    prefix=$PWD/prefix
    (cd source && ./configure -q --prefix="$prefix" && make -s -j"$(nproc)" install) >/dev/null
    runs_alone
}

@test "from a clone, built elsewhere by clang, with other folders" {
    [ -e "$SOURCE/.git" ] || skip 'this is no git checkout'
    need_program clang
    git clone -q "file://$SOURCE" source
    autoreconf --install source
    prefix=$PWD/prefix
    mkdir objects
    (cd objects &&
        ../source/configure -q --prefix="$prefix" --libexecdir="$prefix/lib/x" CC=clang &&
        make -s -j"$(nproc)" install) >/dev/null
    runs_alone
}
