#!/usr/bin/env bats
load helpers

setup_file() {
    export FAULTY=$BATS_FILE_TMPDIR/faulty.so OLD=$BATS_FILE_TMPDIR/unit-normal.so
    cc -O1 -shared -fPIC "$SOURCE/tests/plugins/faulty.c" -o "$FAULTY" -lm
    cc -O1 -shared -fPIC "$SOURCE/tests/abi1/unit-normal.c" -o "$OLD" -lm
}

# Twenty values near 0, then twenty near 10.
two_levels() {
    awk 'BEGIN { print "x"; for (i = 0; i < 40; i++) print (i < 20 ? 0 : 10) + (i % 2 ? 0.5 : -0.5) }' |
        chromdom import -q -o levels.crs
}

@test "plugins lists the built-in families" {
    same "$(chromdom plugins | column_of plugin | xargs)" \
        "bernoulli beta-binomial enrichment gaussian gaussian-mixture logistic negbin poisson regression track"
    same "$(chromdom plugins negbin | cut -f 2-4 | tail -1)" $'count\tyes\tzero-inflation depth'
}

@test "every built-in family passes the checks, in its plainest build and its widest" {
    slow_test
    for simd in baseline ""; do
        [ -z "$simd" ] && unset CHROMDOM_SIMD || export CHROMDOM_SIMD=$simd
        chromdom plugins -q --check >checks.tsv
        chromdom plugins -q --check gaussian:covariance=full negbin:zero-inflation=yes \
            gaussian-mixture:components=3 regression:curves=yes:residuals=flexible logistic:curves=yes | tail -n +2 >>checks.tsv
        same "$(column_of result <checks.tsv | sort | uniq -c | xargs)" "146 pass"
    done
    [[ $(CHROMDOM_SIMD=baseline chromdom plugins poisson | column_of file) = */poisson.so ]]
}

@test "each broken plugin fails the check that is meant for it" {
    chromdom plugins --check "$FAULTY"
    while read -r fault text; do
        FAULT=$fault fails 1 "plugin faulty fails $text" chromdom plugins --check "$FAULTY"
    done <<'END'
nan 'updates': the log-density is NaN
overshoots 'updates': update 2 lowered
idle 'updates': updates never raise
gives-up 'updates': the update failed: no fit today
unnormalised 'normalised': the density of state 1 sums to 0.99
stores 'normalised'
missing 'missing'
unlisted 'round-trip'
forgets 'empty-state'
bad-start 'random-start'
biased 'recovery': a fit to sampled records beats
draws-nan 'recovery': `sample` draws nan
END
    FAULT=resets run -0 exits 1 chromdom plugins --check "$FAULTY"
    [[ $output = *$'blocks\tfail'* ]]
}

@test "a plugin that cannot be used is named" {
    two_levels
    FAULT=abi fails 1 "faulty.so: built for ABI version 2" chromdom train -k 2 -e "$FAULTY" levels.crs
    FAULT=size fails 1 "faulty.so: its descriptor has a size" chromdom plugins "$FAULTY"
    FAULT=name fails 1 "faulty.so: needs a name" chromdom plugins "$FAULTY"
    FAULT=no-update fails 1 "faulty.so: lacks the function 'update'" chromdom plugins "$FAULTY"
    FAULT=no-values fails 1 "plugin faulty: parameter 'mean'" chromdom plugins --check "$FAULTY"
    FAULT=nan fails 1 "faulty" chromdom train -k 2 -e "$FAULTY" levels.crs
    echo 'int other;' | cc -shared -fPIC -x c - -o other.so
    fails 1 "other.so: exports no symbol chromdom_plugin" chromdom plugins --check other.so
    echo text >text.so
    fails 1 "cannot load plugin text.so" chromdom plugins text.so
    fails 1 "no plugin 'gauss' (installed: bernoulli," chromdom train -k 2 -e gauss levels.crs
}

@test "a plugin built against ABI 1's header still trains and decodes" {
    two_levels
    chromdom plugins --check "$OLD"
    chromdom train -k 2 -e "$OLD:x" levels.crs --save model.json -o trained.crs
    same "$(jq -c '.emissions[0] | [.plugin, (.parameters.mean | map(round) | sort)]' model.json)" '["unit-normal",[0,10]]'
    same "$(chromdom decode --plugin "$OLD" trained.crs | chromdom view | column_of state | uniq -c | awk '{ print $1 }' | xargs)" "20 20"
}

@test "every filter that opens a model takes --plugin" {
    awk 'BEGIN { srand(1); print "id\tx\ty\tz"
        for (i = 0; i < 200; i++) { z = rand(); print "g" i "\t" (i >= 100) * 10 + rand() "\t" z + rand() "\t" z } }' |
        chromdom import -q | chromdom train -q -k 2 -e "$OLD:x" -e 'regression:y~z' |
        chromdom decode --plugin "$OLD" -o decoded.crs
    seq -f 'g%g' 80 120 >set.txt
    while read -r -a words; do
        fails 1 "--plugin PATH" chromdom "${words[@]}" decoded.crs
        chromdom "${words[@]}" -q --plugin "$OLD" decoded.crs >result
        [ -s result ]
    done <<'END'
train --init decoded.crs
decode
lrt --test chisq
simulate
regress
predict
predict --folds 2
permute --stat r2 --set set.txt -n 10
permute --stat r2-difference -n 10
END
}

@test "a model runs no code from the working directory or from a path" {
    two_levels
    cp "$OLD" .
    chromdom train -k 2 -e ./unit-normal.so levels.crs --save model.json -o trained.crs
    fails 1 "--plugin PATH" chromdom decode trained.crs
    CHROMDOM_PLUGIN_PATH=: fails 1 "no plugin 'unit-normal'" chromdom decode trained.crs
    for name in ./unit-normal.so unit-normal.so "$PWD/unit-normal"; do
        jq --arg name "$name" '.emissions[0].plugin = $name' model.json >path.json
        fails 1 "is no plugin name" chromdom decode --model path.json levels.crs
    done
    CHROMDOM_PLUGIN_PATH=$PWD/absent:$PWD chromdom decode trained.crs -o decoded.crs
    mv unit-normal.so poisson.so
    CHROMDOM_PLUGIN_PATH=$PWD fails 1 "calls itself 'unit-normal'" chromdom plugins poisson
}

@test "the example builds with one command against a moved installation, and trains there" {
    need_program pkg-config
    make -s -C "$BUILD" install DESTDIR="$PWD/stage" >make.log
    mv stage moved
    PKG_CONFIG_PATH=$(dirname "$(find "$PWD/moved" -name chromdom.pc)")
    WATCH_PROGRAM=$(find "$PWD/moved" -path '*/bin/chromdom')
    export PKG_CONFIG_PATH WATCH_PROGRAM
    # shellcheck disable=SC2046 # the flags are words
    cc -O2 -shared -fPIC $(pkg-config --cflags chromdom) "$SOURCE/examples/plugin/student-t.c" -o student-t.so -lm
    chromdom plugins --check ./student-t.so
    cp student-t.so "$(pkg-config --variable=plugindir chromdom)"
    echo '{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.1, 0.9]],
           "emissions": [{"plugin": "student-t", "columns": ["x"], "options": {"df": 3},
                          "parameters": {"location": [[0], [8]], "scale": [[1], [1]]}}]}' >truth.json
    chromdom simulate --model truth.json -n 5000 |
        chromdom train -k 2 -e student-t:df=3 --save model.json -o trained.crs
    near "$(jq '.emissions[0].parameters.location | flatten | max' model.json)" 8 0.1
    near "$(jq '.emissions[0].parameters.scale[0][0]' model.json)" 1 0.1
}

@test "emission specs choose columns, predictors and options" {
    awk 'BEGIN { print "a\tb\tin:put\tk=v"; for (i = 0; i < 50; i++) print i % 7 "\t" i % 5 "\t" i % 3 + 7 "\t" i % 4 }' |
        chromdom import -q -o counts.crs
    chosen() {
        chromdom train -q -k 1 -e "$1" counts.crs | chromdom view --format model |
            jq -c '.emissions[0] | [.columns, .predictors, .options]'
    }
    same "$(chosen poisson)" '[["a","b","in:put","k=v"],null,null]'
    same "$(chosen poisson:k=v)" '[["k=v"],null,null]'
    same "$(chosen 'negbin:b,a ~ in:put:depth=no')" '[["b","a"],["in:put"],{"depth":"no"}]'
    same "$(chosen 'negbin:~in*')" '[["a","b","k=v"],["in:put"],null]'
    same "$(chosen 'regression:a~*')" '[["a"],["b","in:put","k=v"],null]'
    fails 2 "has no option" chromdom train -k 1 -e poisson:colour=red counts.crs
    while read -r code spec text; do
        fails "$code" "$text" chromdom train -k 1 -e "$spec" counts.crs -o out.crs
    done <<'END'
2 :a an emission is PLUGIN
2 poisson:a~b plugin poisson takes no predictors
2 poisson:a:rate=1 has no option 'rate' (it has: none)
2 negbin:a~a column 'a' twice
1 negbin:a~a* matches only responses
1 negbin:a~b,in* give one control
2 negbin:depth=no:depth=yes given twice
1 negbin:depth=maybe must be yes or no
1 gaussian:covariance=tied must be diagonal or full
1 gaussian-mixture:components=17 components must be 1 to 16
1 beta-binomial:a needs its coverage
1 beta-binomial:a~b must be a whole number, and at least 'a'
END
}
