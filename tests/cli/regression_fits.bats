#!/usr/bin/env bats
# shellcheck disable=SC2016
# The regression and logistic emissions, through train.
load helpers
load helpers_regression

# never_falls <STREAM: no plain EM iteration lowered the likelihood.
never_falls() {
    same "$(of_model '.trace | [range(1; length) as $i | .[$i] - .[$i - 1]] | length > 20 and min > -1e-7')" true
}

mouse() {
    need_data
    chromdom import -q "$DATA/mesc_7marks/genes.mm9.tsv.gz" | chromdom select -q --where 'ESC_RPKM>0' |
        chromdom scale -q --log -c ESC_RPKM | chromdom quantile-normalize -q -c 'H3*,H4*' -o mouse.crs
}

# reaches LIKELIHOOD BIC OPTION...: on the mouse table, from the default starts. The reference values
# are from depmixS4 and a separate plain EM.
reaches() {
    chromdom train -q -e 'regression:ESC_RPKM~H3*,H4*' "${@:3}" mouse.crs -o fitted.crs
    near "$(of_model .log_likelihood <fitted.crs)" "$1" 0.025
    near "$(of_model .bic <fitted.crs)" "$2" 0.1
}

@test "the ordinary chain's likelihood is depmixS4's, on every instruction set" {
    slow_test
    for set in baseline avx2 avx512; do
        CHROMDOM_SIMD=$set stages_may_exit 1 chromdom view <(true_states) >/dev/null 2>&1 || continue
        near "$(CHROMDOM_SIMD=$set fitted -e 'regression:y~a,b' | of_model .log_likelihood)" -869.7332634 1e-5
        near "$(CHROMDOM_SIMD=$set fitted -e 'logistic:on~a,b' --distance 4000 | of_model .log_likelihood)" -373.101507 1e-4
    done
}

@test "no iteration lowers the likelihood, from random starts, with outliers and gaps" {
    edited 'NR == 9 { $5 = 900 } NR % 7 == 0 { $8 = "NA" } NR % 31 == 0 { $6 = "NA" }' >in.crs
    for emission in 'regression:y,z~a,b' 'logistic:on,cpg~a,b'; do
        for seed in 1 2 3; do
            chromdom train -q -k 3 -e "$emission" --init random --seed $seed --tolerance 0 --max-iter 60 in.crs 2>said | never_falls
        done
    done
}

@test "a record with a missing predictor or response drops out" {
    edited 'NR > 401 { $(NR % 2 ? 5 : 8) = "NA" }' | chromdom train -q -k 2 -e 'regression:y~a,b' -o gaps.crs
    genes 400 | chromdom import -q | chromdom train -q -k 2 -e 'regression:y~a,b' -o short.crs
    near "$(of_model .log_likelihood <gaps.crs)" "$(of_model .log_likelihood <short.crs)" 1e-4
}

@test "more predictors than one block holds give least squares" {
    edited '{ for (j = 1; j <= 150; j++) $(11 + j) = NR == 1 ? "x" j : sin(NR * NR * j) }' |
        chromdom train -q -k 1 -e 'regression:y~a,x*' | chromdom regress --table coefficients >out.tsv
    same "$(wc -l <out.tsv)" 153
    # shellcheck disable=SC2046
    agrees out.tsv estimate 1e-6 $(column_of estimate_conditional <out.tsv)
}

@test "collinear and constant predictors are named" {
    edited '{ $12 = NR == 1 ? "sum" : $5 - 2 * $7; $13 = NR == 1 ? "flat" : 0.1; $14 = NR == 1 ? "known" : $9 == "NA" }' >in.crs
    fails 1 "'sum' is collinear with a, cpg;" chromdom train -k 2 -e 'regression:y~a,b,cpg,sum' in.crs
    fails 1 "'sum' is collinear with a, cpg;" chromdom train -k 2 -e 'logistic:on~a,b,cpg,sum' in.crs
    fails 1 "'flat' is constant" chromdom train -k 2 -e 'regression:y~a,flat' in.crs
    fails 1 "'known' is constant" chromdom train -k 1 -e 'regression:z~a,known' in.crs
    fails 1 'too few for 3 coefficients' chromdom train -k 1 -e 'regression:y~a,b' <(genes 2 | chromdom import -q)
    fails 1 'predictors' chromdom train -k 1 -e regression:y in.crs
}

@test "an exact fit rests on the variance floor, and separation stays finite; both are flagged" {
    edited 'NR > 1 { $8 = 2 * $5; $9 = $6; $10 = $5 > 0.3 }' >in.crs
    chromdom train -q -k 1 -e 'regression:y~a,b' in.crs 2>said >out.crs
    same "$(of_model '[.on_floor, .emissions[0].parameters.variance[0][0] > 1e-7]' <out.crs)" '[true,true]'
    same "$(chromdom train -q -k 1 -e 'regression:y,z,b~a' in.crs 2>said | of_model .on_floor)" true
    chromdom train -q -k 1 -e 'logistic:on~a,b' in.crs 2>said >out.crs
    same "$(of_model .on_floor <out.crs)" true
    between "$(of_model .log_likelihood <out.crs)" -0.5 0
    chromdom train -q -k 1 -e 'logistic:on~a,b' --tolerance 0 --max-iter 500 in.crs 2>said | never_falls
}

@test "a state's mean is its response at the average predictors" {
    genes | chromdom import -q | chromdom train -q -k 1 -e 'regression:y~a,b' -o out.crs
    near "$(of_model '.means.y[0]' <out.crs)" "$(genes | awk 'NR > 1 { sum += $8 } END { print sum / 600 }')" 1e-4
}

@test "a covariance that is none is refused" {
    fitted -e 'regression:y,z~a' --save model.json -o in.crs
    jq '.emissions[0].parameters.covariance[1] = [[1, 2], [2, 1]]' model.json >bad.json
    fails 1 'state 2 is not symmetric and positive definite' chromdom decode --model bad.json in.crs
}

@test "mouse genes: one state, and two with a distance" {
    slow_test
    mouse
    reaches -33606.37 -33649.8 -k 1
    reaches -33100.21 -33201.6 -k 2 --distance 4000
    chromdom decode --method posterior fitted.crs | chromdom regress >out.tsv
    agrees out.tsv intercept 1e-3 0.287 2.572 NA 0.6859 # the last is the mean response
    agrees out.tsv residual_sd 2e-3 1.907 1.158 NA 2.06
    agrees <(sed 4d out.tsv) r2_conditional 2e-3 0.674 0.406 0.56205
    near "$(column_of r2_conditional <out.tsv | tail -1)" 0.56205 5e-6
    near "$(column_of condition_number <out.tsv | tail -1)" 5.930 5e-4
}

@test "mouse genes: three states have the best BIC, though four reach their best optimum" {
    slow_test
    mouse
    reaches -32833.70 -33080.1 -k 4 --distance 4000
    reaches -32908.09 -33077.2 -k 1-4 --criterion bic --distance 4000
    same "$(of_model .states <fitted.crs)" 3
}

@test "mouse genes: a mixture is worse than a chain, and an estimated distance is best" {
    slow_test
    mouse
    reaches -33116.92 -33208.7 -k 2 --mixture
    reaches -33089.71 -33191.2 -k 2
    between "$(chromdom train -q -k 2 -e 'regression:ESC_RPKM~H3*,H4*' --distance auto mouse.crs | of_model .log_likelihood)" -33089.71 -33000
}

@test "windows of real bins explain expression on chr11" {
    need_data
    local bins=/usr/share/doc/chromhmm/examples/SAMPLEDATA_HG18/GM12878_chr11_binary.txt.gz
    [ -f "$bins" ] || skip "chromhmm-example is not installed"
    awk -F'\t' -v OFS='\t' 'NR > 1 { print $1, $2, $3, $5, 0, $6 }' <(zcat "$DATA/human_chr11/genes.hg18.chr11.tsv.gz") >genes.bed
    chromdom import -q --format chromhmm "$bins" | chromdom select -q -c 'H3*' |
        chromdom tss-window -q --genes genes.bed --flank 1000 --step 500 |
        chromdom join -q -c GM12878_RPKM "$DATA/human_chr11/genes.hg18.chr11.tsv.gz" |
        chromdom scale -q --log1p -c GM12878_RPKM |
        chromdom train -q -k 2 -e 'regression:GM12878_RPKM~H3*' --distance 4000 | chromdom decode | chromdom regress >out.tsv
    between "$(column_of genes <out.tsv | tail -1)" 1150 1193
    between "$(column_of r2_conditional <out.tsv | tail -1)" 0.5 0.9
}

@test "BIC is not won by a state of a few records that lie near one plane" {
    slow_test
    # Simulated: a response that is pure noise, and 30 predictors.
    awk 'function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand()) }
        BEGIN { srand(4); for (i = -1; i < 330; i++) for (m = 0; m <= 30; m++)
            printf "%s%s", i < 0 ? (m ? "x" m : "y") : normal(), m < 30 ? "\t" : "\n" }' | chromdom import -q -o noise.crs
    for chain in --mixture --distance=0; do
        same "$(chromdom train -q -k 1-4 --criterion bic -e 'regression:y~x*' $chain noise.crs | chromdom view --format model | jq .states)" 1
    done
}
