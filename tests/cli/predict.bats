#!/usr/bin/env bats
# shellcheck disable=SC2016
load helpers
load helpers_regression

# Shares of 3 to 1. y = 1 + x where x ~ N(0, 1), and y = 10 - x where x ~ N(2, 4).
model() {
    jq -n '{format: 1, states: 2, initial: [0, 1], transition: [[0.9, 0.1], [0.3, 0.7]],
            emissions: [{plugin: "regression", columns: ["y"], predictors: ["x"],
                         parameters: {intercept: [[1], [10]], coefficients: [[[1]], [[-1]]], variance: [[1], [1]],
                                      predictor_mean: [[0], [2]], predictor_covariance: [[[1]], [[4]]]}}]}' | jq "${1:-.}"
}

@test "the gate follows Bayes' rule, on genes with no response" {
    model >model.json
    printf 'name\tx\nlow\t0\nhigh\t3\nlost\tNA\n' | chromdom import -q -o in.crs
    chromdom predict --model model.json in.crs >out.tsv 2>said
    grep -q '1 predictions are NA' said
    agrees out.tsv name 0 low high lost
    agrees out.tsv state 0 1 2 NA
    # In R: a <- 0.75 * dnorm(x); b <- 0.25 * dnorm(x, 2, 2); a / (a + b)
    agrees out.tsv state_probability 1e-5 0.9081922 0.9297750 NA
    agrees out.tsv predicted 1e-5 1.826270 6.789325 NA
    agrees <(chromdom predict -q --model model.json --method gate in.crs) predicted 1e-9 1 7 NA
    agrees <(chromdom predict -q --model model.json --method shares in.crs) predicted 1e-9 3.25 4.75 NA
    model 'del(.emissions[0].parameters | .predictor_mean, .predictor_covariance)' >model.json
    agrees <(chromdom predict -q --model model.json in.crs) predicted 1e-9 3.25 4.75 NA
}

@test "a logistic model predicts probabilities, and bins are named by their place" {
    model '.emissions[0] |= (.plugin = "logistic" | del(.parameters.variance))' >model.json
    printf 'chrom\tstart\tend\tx\nchr2\t0\t200\t0\n' | chromdom import -q | chromdom predict --model model.json --method gate >out.tsv
    agrees out.tsv predicted 1e-7 0.7310586 # plogis(1)
    agrees out.tsv name 0 chr2:0-200
}

@test "training keeps each state's mean and covariance of the predictors" {
    edited 'NR > 1 { $8 += 100 * $11 }' | chromdom train -q -k 2 -e 'regression:y~a,b' -o out.crs
    for state in 1 2; do
        read -r mean covariance < <(genes | awk -v state=$state '$11 == state { n++; a += $5; b += $6; ab += $5 * $6 }
            END { print a / n, ab / n - a * b / n / n }')
        near "$(of_model ".emissions[0].parameters.predictor_mean[$state - 1][0]" <out.crs)" "$mean" 1e-5
        near "$(of_model ".emissions[0].parameters.predictor_covariance[$state - 1][0][1]" <out.crs)" "$covariance" 1e-5
    done
}

@test "the stream's responses change no prediction" {
    fitted -e 'regression:y~a,b' --save model.json | chromdom decode -o in.crs
    chromdom predict in.crs >expected.tsv
    edited 'NR > 1 { $8 = NR % 3 ? -$8 : "NA" }' | chromdom predict --model model.json | cmp - expected.tsv
    chromdom select -c name,a,b in.crs | chromdom predict --model model.json | cmp - expected.tsv
}

@test "changing a fold's responses changes none of its predictions, and does change the others" {
    for distance in 4000 auto; do
        fitted -e 'regression:y~a,b' --distance $distance | chromdom predict --folds 3 --table predictions >before.tsv
        paste <(genes) <(column_of fold <before.tsv | sed '1i fold') |
            awk -F'\t' -v OFS='\t' '$12 == 2 { $8 = NR % 9 ? 50 * $6 : "NA" } 1' | chromdom import -q |
            chromdom train -q -k 2 -e 'regression:y~a,b' --distance $distance |
            chromdom predict -q --folds 3 --table predictions >after.tsv
        same "$(awk '$8 == 2' after.tsv | wc -l)" 200
        same "$(awk '$8 == 2' after.tsv)" "$(awk '$8 == 2' before.tsv)"
        [ "$(awk '$8 == 1' after.tsv)" != "$(awk '$8 == 1' before.tsv)" ]
    done
}

@test "the accuracy is that of the predictions, and two states beat one regression" {
    fitted -e 'regression:y~a,b' -o in.crs
    chromdom predict --folds 5 --repeats 1 -t 1 in.crs >out.tsv
    chromdom predict --folds 5 --repeats 1 -t 3 in.crs | cmp - out.tsv
    read -r average single < <(paste <(genes) <(chromdom predict --folds 5 --table predictions in.crs) | awk '
        NR > 1 { sum += $8; squares += $8 ^ 2; ours += ($8 - $17) ^ 2; single += ($8 - $18) ^ 2 }
        END { total = squares - sum ^ 2 / 600; print 1 - ours / total, 1 - single / total }')
    agrees <(grep -E 'method|all.(average|single)\s' out.tsv) r2 1e-5 "$average" "$single"
    between "$single" 0.57 0.5884 # a little below lm's R squared on all the genes
    between "$average" "$single" 0.7
    same "$(awk '$3 == "gate" && $2 != "all" { genes += $4 } END { print genes }' out.tsv)" 600
}

# A stream in which y is an exact cubic in a and b.
cubic_genes() {
    edited 'NR > 1 { $8 = 1 + $5 * $6 * $6 - $5 ^ 3 / 2 + $5 * $6 }'
}

@test "the cubic finds an exact cubic, and the curved model is what train makes of the other folds" {
    cubic_genes | chromdom train -q -k 1 -e 'regression:y~a,b' | chromdom predict --folds 3 --table predictions >out.tsv
    # shellcheck disable=SC2046
    agrees out.tsv cubic 1e-6 $(cubic_genes | chromdom view | column_of y)
    fitted -e 'regression:y~a,b' | chromdom predict --folds 3 --table predictions >out.tsv
    paste <(genes) <(cut -f 8 out.tsv) | awk -F'\t' -v OFS='\t' '$12 == 2 { $8 = "NA" } 1' | chromdom import -q -o rest.crs
    for model in '2 10' '1 11'; do
        read -r states column <<<"$model"
        chromdom train -q -k "$states" -e 'regression:y~a,b:curves=yes' rest.crs | chromdom predict -q | paste out.tsv - |
            awk -v column="$column" '$8 == 2 { sum += ($column - $17) ^ 2; n++ } END { print sqrt(sum / n) }' >gap
        between "$(cat gap)" 0 0.01
    done
}

@test "repeats give the mean and the spread, and the first is the single run" {
    fitted -e 'regression:y~a,b' -o in.crs
    chromdom predict --folds 2 --repeats 1 in.crs >one.tsv
    same "$(awk '$2 == "all"' one.tsv | cut -f 3,8 | xargs)" "$(printf '%s NA\n' average gate shares single cubic curved curved_single | xargs)"
    # Of two numbers, the mean is the midpoint and the standard deviation is the range over root 2.
    chromdom predict --folds 2 --repeats 2 in.crs | paste - one.tsv | awk 'NR > 1 {
        if (($9 + $10 - 2 * $5) ^ 2 > 1e-16 || ($10 - $9 - sqrt(2) * $8) ^ 2 > 1e-16) exit 1
        if ($9 == $10 || ($15 != $9 && $15 != $10)) exit 1 }'
    same "$(fitted -e 'regression:y~a,b:curves=yes' --restarts 1 | chromdom predict --folds 2 --repeats 1 | column_of method | sort -u | xargs)" \
        "average cubic gate shares single"
}

@test "the paper's gate has the means, variances and shares of the assigned training genes" {
    fitted -e 'regression:y~a' | chromdom predict --folds 2 --gate assigned --table predictions >out.tsv
    paste <(genes) <(cut -f 8 out.tsv) | awk -F'\t' -v OFS='\t' '$12 == 1 { $8 = "NA" } 1' | chromdom import -q |
        chromdom train -q -k 2 -e 'regression:y~a' | chromdom decode -q | chromdom view -c a,state | paste out.tsv - >both.tsv
    awk 'FNR == 1 { next }
        NR == FNR { if ($8 == 2) { n[$13]++; sum[$13] += $12; squares[$13] += $12 ^ 2 }; next }
        $8 == 1 {
            for (k = 1; k <= 2; k++) {
                mean = sum[k] / n[k]; variance = (squares[k] - n[k] * mean ^ 2) / (n[k] - 1)
                p[k] = n[k] * exp(-($12 - mean) ^ 2 / variance / 2) / sqrt(variance)
            }
            same += (p[$4] / (p[1] + p[2]) - $5) ^ 2 < 1e-10
        }
        END { exit same != 300 }' both.tsv both.tsv
}

@test "on real genes the curved model beats the cubic, which beats the linear model" {
    slow_test
    need_data
    chromdom import -q "$DATA/human_3cells/genes.hg19.tsv.gz" | chromdom select -q --where 'K562_RPKM>0' |
        chromdom scale -q --log -c K562_RPKM | chromdom quantile-normalize -q -c 'K562_H*' |
        chromdom train -q -k 2 -e 'regression:K562_RPKM~K562_H*' --restarts 1 | chromdom predict -q --folds 2 --repeats 1 >out.tsv
    read -r linear _ _ _ cubic curved _ < <(column_of r2 <out.tsv | xargs)
    near "$cubic" 0.633 0.003 # NumPy's, with other folds
    between "$linear" 0.59 "$cubic"
    between "$curved" 0.645 0.67
}

@test "with one state every method is the single regression, for each response" {
    genes | chromdom import -q | chromdom train -q -k 1 -e 'regression:y~a,b' -e 'logistic:on~a' |
        chromdom predict --folds 4 --table predictions >out.tsv
    same "$(wc -l <out.tsv)" 1201
    # shellcheck disable=SC2046
    agrees out.tsv predicted 1e-5 $(column_of single <out.tsv)
}

@test "predict says what is wrong" {
    model >model.json
    fitted -e 'regression:y~a,b' -o in.crs
    fails 2 'needs --folds' chromdom predict --table accuracy in.crs
    fails 2 '--repeats needs --folds' chromdom predict --repeats 2 in.crs
    fails 2 '--gate assigned needs --folds' chromdom predict --gate assigned in.crs
    fails 2 'shows one repeat' chromdom predict --folds 2 --repeats 2 --table predictions in.crs
    fails 1 "'x'" chromdom predict --model model.json in.crs
    fails 1 'no model' chromdom predict <(true_states)
    fails 1 'no regression' chromdom predict <(fitted -e gaussian:y)
    fails 1 '700 folds need' chromdom predict --folds 700 in.crs
    fails 1 "'y' cannot be held out" chromdom predict --folds 2 <(fitted -e 'regression:y~a' -e 'logistic:on~y')
    model '.emissions[0] |= (.predictors = ["a"] | .parameters.predictor_covariance[1] = [[-1]])' >model.json
    fails 1 'not positive definite' chromdom predict --model model.json in.crs
}
