#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031
# The host knows a family by its traits, declared or inferred, and never by a name.
load helpers
load helpers_regression

# renamed FOLDER FAMILY KIND: a family of that folder, as KIND/other-FAMILY.so. Its parameters and
# its option for depth get other names too.
renamed() {
    local flags copy=$BATS_FILE_TMPDIR/source-$3
    read -r -a flags <<<"$(pkg-config --cflags --libs openblas)"
    mkdir -p "$copy/chromdom" "$PLUGINS/$3"
    cp "$1"/*.h "$1/$2.c" "$copy"
    cp "$SOURCE"/lib/chromdom/*.h "$copy/chromdom"
    sed -i -E 's/"(regression|logistic|negbin)"/"other-\1"/; s/([" ])depth"/\1reads"/
        s/"(intercept|coefficients|variance|covariance|library_size|predictor_[a-z]+)"/"my_\1"/' \
        "$copy"/*.[ch] "$copy"/chromdom/*.h
    cc -O1 -DCD_NO_UNROLL -shared -fPIC -I "$copy" "$copy/$2.c" -o "$PLUGINS/$3/other-$2.so" "${flags[@]}" -lm
}

setup_file() {
    export PLUGINS=$BATS_FILE_TMPDIR
    for family in regression logistic negbin; do
        renamed "$SOURCE/plugins" $family declared
        renamed "$SOURCE/tests/abi1/families" $family silent
    done
    for kind in declared silent; do
        cc -O1 -shared -fPIC "-D${kind^^}" "$SOURCE/tests/plugins/line.c" -o "$PLUGINS/$kind/line.so" -lm
        cc -O1 -shared -fPIC "-D${kind^^}" -DCOUNTS "$SOURCE/tests/plugins/line.c" -o "$PLUGINS/$kind-counts.so" -lm
    done
}

# alike FILE FILE: the tables have the same words, and numbers that agree to 5 digits.
alike() {
    same "$(wc -l <"$1")" "$(wc -l <"$2")"
    between "$(wc -l <"$1")" 2 10000
    paste <(tr '\t' '\n' <"$1") <(tr '\t' '\n' <"$2") | awk -F'\t' '
        $1 == $2 || ($1 ~ /^-?[0-9]/ && $2 ~ /^-?[0-9]/ && ($1 - $2) ^ 2 <= 1e-10 * ($1 ^ 2 + 1)) { next }
        { print "got " $1 " for " $2; wrong = 1 }
        END { exit wrong }'
}

# analyses STREAM: every table that a regression gets.
analyses() {
    seq -f 'g%g' 80 180 >set.txt
    for table in summary coefficients differences marginal; do chromdom regress -q --errors stretches --table $table "$1"; done
    chromdom regress -q --errors stretches --add cpg "$1"
    chromdom regress -q --errors information --drop b "$1"
    chromdom predict -q "$1"
    chromdom predict -q --folds 2 --repeats 1 "$1" | grep -v curved # which a plugin of 0.1.0 lacks
    chromdom permute -q --stat r2 --set set.txt -n 20 "$1"
    chromdom permute -q --stat r2-difference -n 20 "$1"
}

# counts: a response that is Poisson in neither group of a 0/1 predictor.
counts() {
    awk 'BEGIN { print "x\tn\tstate"; for (i = 0; i < 200; i++) print i % 2 "\t" (i * i % 23) * (i % 2 ? 90 : 1) "\t1" }'
}

@test "a built-in regression under other names gets the same tables, whether or not it declares its traits" {
    slow_test
    for spec in regression:y~a,b regression:y,z~a,b logistic:on~a,b; do
        fitted -e $spec | chromdom decode -o built-in.crs
        analyses built-in.crs >expected.tsv
        for kind in declared silent; do
            export CHROMDOM_PLUGIN_PATH=$PLUGINS/$kind
            fitted -e other-$spec | chromdom decode -o other.crs
            analyses other.crs >got.tsv 2>said
            same "$(cat said)" ""
            alike got.tsv expected.tsv
        done
    done
}

@test "a name does not make a regression" {
    sed 's/"line"/"regression"/; s|"\.\./|"'"$SOURCE"'/tests/|; s/"level"/"intercept"/; s/"slopes"/"coefficients"/; s/"width"/"variance"/' \
        "$SOURCE/tests/plugins/line.c" | cc -O1 -shared -fPIC -x c - -o regression.so -lm
    fitted -e ./regression.so:y~a:bend=0.01 -o in.crs
    for filter in regress predict; do
        fails 1 'plugin regression takes predictors, but its mean is not known to be linear' \
            chromdom $filter --plugin ./regression.so in.crs
    done
    edited 'NR > 1 { $10 += 2 }' | chromdom train -q -k 2 -e negbin:on~cpg -o offset.crs
    fails 1 'plugin negbin takes predictors, but' chromdom regress offset.crs
}

@test "a regression with t errors gets its own estimates and lm's figures, but no errors that assume normality" {
    for kind in declared silent; do
        export CHROMDOM_PLUGIN_PATH=$PLUGINS/$kind
        chromdom plugins -q --check line >checks.tsv
        fitted -e line:y~a,b --save model.json | chromdom decode -o in.crs
        # The noise is normal, so the jackknife's errors are near those of the normal regression.
        chromdom regress --table coefficients in.crs >out.tsv
        # shellcheck disable=SC2046
        agrees out.tsv se 0.3 $(fitted -e regression:y~a,b | chromdom regress --table coefficients | column_of se)
        chromdom regress --errors information --table coefficients in.crs >out.tsv 2>said
        grep -q 'regression of y is no plain .* information is not known' said
        # shellcheck disable=SC2046
        agrees out.tsv estimate 1e-9 $(jq '.emissions[0].parameters | range(2) as $k | .level[$k], .slopes[$k][]' model.json)
        for column in se lower upper p p_bonferroni; do agrees out.tsv $column 0 NA NA NA NA NA NA; done
        chromdom regress -e 'regression:y~a,b' --table coefficients in.crs | cut -f 10-13 | cmp - <(cut -f 10-13 out.tsv)

        chromdom regress in.crs >out.tsv 2>said
        same "$(cat said)" ""
        same "$(column_of residual_sd <out.tsv | head -2 | xargs)" "NA NA"
        chromdom regress -q --errors information --table differences in.crs >out.tsv
        agrees out.tsv se 0 NA NA NA
        chromdom regress -q --errors information --add cpg in.crs >out.tsv
        same "$(column_of p <out.tsv | head -3 | xargs)" "NA NA NA"
        chromdom regress --add cpg in.crs >out.tsv
        between "$(column_of p <out.tsv | sed -n 2p)" 0 1e-6
        between "$(column_of p_conditional <out.tsv | sed -n 2p)" 0 1e-10
        # The simulation gives cpg an effect of 0.8 in the second state.
        near "$(chromdom regress --add cpg --table coefficients in.crs | column_of estimate | tail -1)" 0.8 0.15
        chromdom permute -q --stat r2-difference -n 20 in.crs |
            cmp - <(chromdom permute -q --stat r2-difference -n 20 -e 'regression:y~a,b' in.crs)
    done
}

@test "beside such a family, a normal regression keeps its errors" {
    fitted -e "$PLUGINS/silent/line.so:z~a,b" -e 'regression:y~a,b' -o in.crs
    chromdom regress -q --plugin "$PLUGINS/silent/line.so" --errors information --table coefficients in.crs >out.tsv
    same "$(awk '$1 == "z" { print $5 }' out.tsv | sort -u)" NA
    # R has these for the model without z, which says little more about the states.
    awk 'NR == 1 || $1 == "y"' out.tsv >y.tsv
    agrees y.tsv se 0.1 0.0613 0.0671 0.0561 0.0567 0.0517 0.0461
}

@test "a family that does not describe its predictors is predicted by the states' shares, with a warning" {
    for kind in declared silent; do
        export CHROMDOM_PLUGIN_PATH=$PLUGINS/$kind
        fitted -e line:y~a,b --save model.json -o in.crs
        printf 'a\tb\n1\t2\nNA\t0\n' | chromdom import -q | chromdom predict -q --model model.json >out.tsv 2>said
        grep -q 'by their shares alone' said
        agrees out.tsv predicted 1e-8 "$(jq '.occupancy as $share | .emissions[0].parameters |
            [range(2) as $k | $share[$k] * (.level[$k] + .slopes[$k][0] + 2 * .slopes[$k][1])] | add / ($share | add)' model.json)" NA
        same "$(column_of state <out.tsv | tail -1)" NA
        between "$(chromdom predict -q --folds 2 in.crs | column_of r2 | head -1)" 0.5 0.62
    done
}

@test "a Poisson regression gets the figures that follow from its two groups' sums" {
    counts | chromdom import -q -o counts.crs
    read -r level slope level_se slope_se low high root_dispersion < <(counts | awk '
        NR > 1 { sum[$1] += $2; squares[$1] += $2 ^ 2 }
        END { for (x = 0; x < 2; x++) pearson += squares[x] / (sum[x] / 100) - sum[x]
              printf "%.12g %.12g %.12g %.12g %.12g %.12g %.12g\n", log(sum[0] / 100), log(sum[1] / sum[0]),
                  sqrt(1 / sum[0]), sqrt(1 / sum[0] + 1 / sum[1]), sum[0] / 100, sum[1] / 100, sqrt(pearson / 198) }')
    for plugin in "$PLUGINS"/{declared,silent}-counts.so; do
        chromdom plugins -q --check "$plugin" >checks.tsv
        chromdom train -q -k 1 -e "$plugin:n~x" counts.crs -o in.crs
        chromdom regress --plugin "$plugin" --errors information --table coefficients in.crs >out.tsv
        for kind in "" _conditional; do
            agrees out.tsv "estimate$kind" 1e-7 "$level" "$slope"
            agrees out.tsv "se$kind" 1e-3 "$level_se" "$slope_se"
        done
        chromdom predict --plugin "$plugin" in.crs | sed -n 1,3p >out.tsv
        agrees out.tsv predicted 1e-7 "$low" "$high"

        # With another update the host cannot tell the errors, and allows for overdispersion.
        chromdom train -q -k 1 -e "$plugin:n~x:step=0.9" counts.crs |
            chromdom regress --plugin "$plugin" --errors information --table coefficients >out.tsv
        agrees out.tsv se 0 NA NA
        # shellcheck disable=SC2046
        agrees out.tsv se_conditional 1e-6 $(jq -n "($level_se, $slope_se) * $root_dispersion")
        fails 1 'expected a finite number, 0 or more' chromdom regress -e "$plugin:y~a" <(true_states)
    done
}

@test "plugins --check finds each false claim" {
    while read -r claim plugin text; do
        CLAIM=$claim fails 1 "plugin line fails 'traits': $text" chromdom plugins --check "$PLUGINS/$plugin"
    done <<'END'
log declared/line.so the means of its densities do not follow the link
true declared/line.so:bend=0.0001 the means of its densities do not follow the link
depth declared/line.so it claims to model depth
variance declared/line.so "width" does not behave as the covariance of the residuals
descriptive declared/line.so "width" does not behave as an optional parameter
normal declared/line.so plugin line has normal errors, but names no residual covariance
canonical declared-counts.so:step=0.9 it claims to be canonical
END
    sed 's/? CD_DEPTH_MODELLED/? CD_DEPTH_IGNORED/' "$SOURCE/plugins/negbin.c" |
        cc -DCD_NO_UNROLL -shared -fPIC -I "$SOURCE/lib" -I "$SOURCE/plugins" -x c - -o negbin.so -lm
    fails 1 'library sizes change its densities' chromdom plugins --check ./negbin.so
}

@test "traits that the host cannot use are refused, and a family may decline to be a regression" {
    export CHROMDOM_PLUGIN_PATH=$PLUGINS/declared
    CLAIM=later-link fitted -e line:y~a,b -o in.crs
    CLAIM=later-link fails 1 'a link that this chromdom does not know' chromdom predict in.crs
    CLAIM=no-intercept fails 1 'names no intercept' chromdom regress in.crs
    CLAIM=shape fails 1 '"width" does not have the shape of its role' chromdom predict in.crs
    CLAIM=nothing fails 1 'the model has no regression' chromdom regress in.crs
}

@test "a family that allows for depth is known under other names" {
    for depth in 1 3 9; do
        awk -v depth=$depth 'BEGIN { srand(1); OFS = "\t"
            for (i = 0; i < 2000 * depth; i++) { at = int(rand() * (i % 2 ? 20000 : 4000)); print "chr1", at, at + 50, ".", 0, "+" } }' >reads.bed
        chromdom bin -q mark=reads.bed -o "depth$depth.crs"
    done
    for kind in declared silent; do
        export CHROMDOM_PLUGIN_PATH=$PLUGINS/$kind
        chromdom train -q -k 2 -e other-negbin --save modelled.json depth1.crs -o out.crs
        chromdom train -q -k 2 -e other-negbin:reads=no --save waived.json depth1.crs -o out.crs
        {
            chromdom decode --model modelled.json depth3.crs -o out.crs
            chromdom decode --model waived.json depth9.crs -o out.crs
        } 2>said
        same "$(cat said)" ""
        fails 0 'which other-negbin takes for depth' chromdom decode --model modelled.json depth9.crs
    done
    # An option called depth says nothing by its name.
    sed 's/\.summary =/.options = "depth", &/' "$SOURCE/tests/abi1/unit-normal.c" |
        cc -shared -fPIC -I "$SOURCE/tests/abi1" -x c - -o unit-normal.so -lm
    chromdom train -q -k 2 -e ./unit-normal.so:depth=7 --save blind.json depth1.crs -o out.crs
    fails 0 'the model divides mark by' chromdom decode --plugin ./unit-normal.so --model blind.json depth3.crs
}
