#!/usr/bin/env bats
# shellcheck disable=SC2016
# Regressions with curves and flexible residuals.
load helpers
load helpers_regression

before_test() {
    /usr/bin/python3 -c 'import numpy' || skip 'numpy is not installed'
}

reference() {
    /usr/bin/python3 "$SOURCE/tests/cli/curves_reference.py" "$@"
}

# Genes whose y gains a curve, and noise that is skewed and grows with b. One a is wild.
bent() {
    genes 1000 | awk -F'\t' -v OFS='\t' 'BEGIN { srand(1) }
        NR > 1 { $8 += 0.4 * $5 * $6 + sin(2 * $5) + exp($6 / 3) * (log(1 - rand()) + 1); if (NR == 50) $5 = 12 } 1'
}

# bic OPTION... <TABLE
bic() {
    chromdom import -q | chromdom train -q --restarts 2 "$@" | of_model .bic
}

@test "the likelihood is that of a plain second account, and the fit is at its peak" {
    slow_test
    bent >genes.tsv
    for spec in regression:y~a,b:curves=yes regression:y~a,b:curves=yes:residuals=flexible logistic:on~a,b:curves=yes; do
        chromdom import -q genes.tsv |
            chromdom train -q -k 2 -e $spec --restarts 1 --tolerance 1e-9 --max-iter 5000 --save model.json -o out.crs
        read -r likelihood steepest linear < <(reference model.json genes.tsv)
        near "$(jq .log_likelihood model.json)" "$likelihood" 1e-6
        between "$steepest" 0 0.02
        between "$linear" 0 1e-6
    done
}

@test "simulated residuals have the model's mean, variance and skew" {
    bent | chromdom import -q |
        chromdom train -q -k 2 -e regression:y~a,b:curves=yes:residuals=flexible --restarts 1 --save model.json -o out.crs
    genes 20000 | chromdom import -q | chromdom simulate -q --model model.json | chromdom view >drawn.tsv
    reference model.json drawn.tsv --draws >moments
    same "$(wc -l <moments)" 2
    while read -r mean variance skew; do
        near "$mean" 0 0.04
        near "$variance" 0 0.08
        near "$skew" 0 0.3
    done <moments
}

@test "a stored model gives other genes the same predictions, and goes on straight past the data" {
    bent >genes.tsv
    chromdom import -q genes.tsv | chromdom train -q -k 1 -e regression:y~a,b:curves=yes --save model.json |
        chromdom predict | head -4 >expected.tsv
    head -4 genes.tsv | chromdom import -q | chromdom predict --model model.json | cmp - expected.tsv
    printf 'a\tb\n100\t0\n200\t0\n300\t0\n' | chromdom import -q | chromdom predict --model model.json >far.tsv
    near "$(column_of predicted <far.tsv | xargs | awk '{ print $1 - 2 * $2 + $3 }')" 0 1e-5
}

@test "one curved relation takes two linear states but one curved, and two true states still win" {
    slow_test
    genes 2000 | awk -F'\t' -v OFS='\t' 'NR > 1 { $8 += 3 / (1 + exp(-3 * $6)) + 0.5 * $5 * $5 } 1' >two.tsv
    genes 2000 | awk -F'\t' -v OFS='\t' 'NR > 1 { $8 = 3 / (1 + exp(-3 * $6)) + 0.5 * $5 * $5 + 0.5 * ($11 == 1 ? $8 - 1 - 2 * $5 : ($8 - 3 - 0.5 * $5 - 0.8 * $7) / 0.6) } 1' >one.tsv
    between "$(bic -k 2 -e regression:y~a,b <one.tsv)" "$(bic -k 1 -e regression:y~a,b <one.tsv)" 0
    between "$(bic -k 1 -e regression:y~a,b:curves=yes <one.tsv)" "$(bic -k 2 -e regression:y~a,b:curves=yes <one.tsv)" 0
    between "$(bic -k 2 -e regression:y~a,b:curves=yes <two.tsv)" "$(bic -k 1 -e regression:y~a,b:curves=yes <two.tsv)" 0
}

@test "many predictors get a curve in their components, which a stored model keeps" {
    for count in 7 12 30; do
        genes 3000 | awk -F'\t' -v OFS='\t' -v count=$count 'BEGIN { srand(1) } {
            printf "%s", NR == 1 ? "y" : $5 * $5 + rand()
            for (j = 1; j <= count; j++) printf "\t%s", NR == 1 ? "x" j : $5 + rand() / 5
            print "" }' >wide.tsv
        chromdom import -q wide.tsv | chromdom train -q -k 1 -e 'regression:y~x*:curves=yes' --save model.json -o out.crs
        chromdom import -q wide.tsv | chromdom predict --model model.json >out.tsv
        # The noise has a variance of 1 / 12, and a line would leave over 2.
        squares=$(paste wide.tsv out.tsv | awk 'NR > 1 { sum += ($1 - $NF) ^ 2 } END { print sum / 3000 }')
        between "$squares" 0.07 0.12
        near "$(jq '.emissions[0].parameters.variance[0][0]' model.json)" "$squares" 1e-4
    done
}

@test "curves say what is wrong" {
    genes | chromdom import -q -o in.crs
    fails 1 'residuals must be normal or flexible' chromdom train -k 2 -e regression:y~a:residuals=skewed in.crs
    fails 2 "no option 'residuals'" chromdom train -k 2 -e logistic:on~a:residuals=flexible in.crs
    fails 1 "predictor 'b' is collinear with a" chromdom train -k 2 -e regression:y~a,b:curves=yes <(edited 'NR > 1 { $6 = 2 * $5 }')
    chromdom train -q -k 1 -e regression:y~a:curves=yes in.crs | of_model '.emissions[0].parameters.basis[1][0] = 0' >model.json
    fails 1 'a scale that is not positive' chromdom predict --model model.json in.crs
}
