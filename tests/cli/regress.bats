#!/usr/bin/env bats
# shellcheck disable=SC2016
# Expected values are from R, by tests/studies/regression-reference.R.
load helpers
load helpers_regression

# errors OPTION...: the coefficients of a fit, with the allowance for degrees of freedom taken out of
# the errors, which leaves those of the plain observed information.
errors() {
    fitted "$@" -o fitted.crs
    chromdom regress -q fitted.crs >summary.tsv
    chromdom regress -q --errors information --table coefficients fitted.crs | awk -F'\t' -v OFS='\t' '
        NR == FNR { weight[$1, $2] = $7; next }
        FNR > 1 { $5 *= sqrt(1 - 3 / weight[$1, $2]) } 1' summary.tsv - >out.tsv
}

# refitted OPTION...: the errors of a jackknife that trains again without each 20 of the 600 genes.
refitted() {
    edited '{ $12 = NR == 1 ? "part" : int((NR - 2) / 20) }' | chromdom train -q "$@" --save whole.json -o fitted.crs
    for part in $(seq 0 29); do
        chromdom select -q --where "part!=$part" fitted.crs | chromdom train -q --init whole.json |
            chromdom view --format model
    done | jq -s 'map(.emissions[0].parameters | [.intercept, .coefficients] | transpose | flatten) |
        transpose[] | (add / 30) as $mean | map(pow(. - $mean; 2)) | add * 29 / 30 | sqrt'
}

@test "with one state the default errors are those of a jackknife of refits" {
    refitted -k 1 -e 'regression:y~a,b' >expected
    chromdom regress --table coefficients fitted.crs >out.tsv
    # shellcheck disable=SC2046
    agrees out.tsv se 1e-5 $(cat expected)
    chromdom decode fitted.crs | chromdom regress -e 'regression:y~a,b' --table coefficients >out.tsv
    # shellcheck disable=SC2046
    agrees out.tsv se 0.05 $(cat expected)
}

@test "with two they are within 20% of it, in a chain, a mixture and a logistic model" {
    slow_test
    for model in "regression:y~a,b --distance 4000" "regression:y~a,b --mixture" "logistic:on~a,b -e gaussian:y"; do
        # shellcheck disable=SC2086
        refitted -k 2 -e $model >expected
        chromdom regress -q --table coefficients fitted.crs >out.tsv
        # shellcheck disable=SC2046
        agrees out.tsv se 0.2 $(cat expected)
    done
}

@test "the same genes in a second sample are no more evidence" {
    # They are known by position, by name, or by their order alone.
    for fields in 1- 4- 5-; do
        genes | cut -f $fields >genes.tsv
        for sample in one two; do chromdom import -q genes.tsv -o $sample.crs; done
        chromdom train -q -k 2 -e 'regression:y~a,b' one.crs | chromdom regress --table coefficients >once.tsv
        chromdom cat -q one.crs two.crs | chromdom train -q -k 2 -e 'regression:y~a,b' |
            chromdom regress --table coefficients >out.tsv
        # shellcheck disable=SC2046
        agrees out.tsv se 1e-2 $(column_of se <once.tsv)
    done
}

@test "the states that one curve makes do not differ, unless the model is trusted" {
    edited 'NR > 1 { $8 = 4 / (1 + exp(-4 * $5)) + $6 / 2 }' | chromdom train -q -k 2 -e 'regression:y~a' -o in.crs
    chromdom regress --errors stretches --table differences in.crs >trusting.tsv
    between "$(column_of p <trusting.tsv | sort -g | head -1)" 0 1e-4
    agrees trusting.tsv difference_flexible 0 NA NA
    chromdom regress --table differences in.crs >out.tsv 2>said
    grep -q 'states 1 and 2 are one' said
    cmp <(cut -f 1-6 out.tsv) <(cut -f 1-6 trusting.tsv)
    agrees out.tsv difference_flexible 0 0 0
    between "$(column_of p <out.tsv | sort -g | head -1)" 0.5 1
    same "$(chromdom regress -q --drop a in.crs | column_of p | sed -n 3p)" 1
}

@test "real differences stay, and each interval holds both estimates" {
    fitted -e 'regression:y~a,b' | chromdom regress --table differences >out.tsv
    # The simulation's differences are -2.3, 1.5 and 0.
    agrees <(head -3 out.tsv) difference_flexible 0.1 -2.3 1.5
    same "$(column_of p <out.tsv | awk '{ print $1 < 1e-8 ? "clear" : ($1 > 0.05 ? "none" : $1) }' | xargs)" "clear clear none"
    awk 'NR > 1 && !($7 < $5 && $5 < $8 && $7 < $15 && $15 < $8) { exit 1 }' out.tsv
}

@test "on real genes the errors are within 20% of a jackknife of refits" {
    slow_test
    need_data
    "$SOURCE/tests/studies/regress_jackknife.py" --scales scores --states 2 --distances 4000 >out.tsv
    same "$(column_of within <out.tsv | xargs)" "10 10 10 16"
}

@test "the conditional summary and coefficients are lm's" {
    true_states >in.crs
    chromdom regress -e 'regression:y~a,b' in.crs >out.tsv
    agrees out.tsv state 0 1 2 all single
    agrees out.tsv genes 0 286 314 600 600
    agrees out.tsv r2_conditional 1e-8 0.781480527 0.313711686 0.836498411 0.588426271
    agrees out.tsv residual_sd_conditional 1e-8 0.992377083 0.728564655 NA 1.367920454
    agrees out.tsv condition_number 1e-8 1.695635376 1.981399504 NA 1.797762580
    chromdom regress -e 'regression:y~a,b' --table coefficients in.crs >out.tsv
    agrees out.tsv estimate_conditional 1e-8 0.9966812558 2.0049055644 -0.0358201564 3.3249142274 0.5301853908 -0.0392091752
    agrees out.tsv se_conditional 1e-8 0.0587774968 0.0695773121 0.0558460685 0.0552748919 0.0483793159 0.0428512362
    agrees out.tsv p_conditional 1e-7 5.4554452e-45 3.70797542e-86 0.52177628 2.40520219e-173 7.53125326e-24 0.360896917
    agrees out.tsv p_bonferroni_conditional 1e-7 1.63663356e-44 1.11239263e-85 1 7.21560657e-173 2.25937598e-23 1
}

@test "differences, and predictors alone, follow from lm" {
    true_states >in.crs
    chromdom regress -e 'regression:y~a,b' --table differences in.crs >out.tsv
    agrees out.tsv difference_conditional 1e-7 -2.3282329716 1.4747201736 0.0033890188
    agrees out.tsv se_conditional 1e-6 0.08068524 0.08474409 0.07039184 # root of the summed squares
    chromdom regress -q -e 'regression:y,z~a,b' --table marginal in.crs |
        awk 'NR == 1 || $1 $3 == "ya" || $1 $3 == "zb"' >out.tsv
    agrees out.tsv signed_r2_conditional 1e-8 0.781162859 0.311864141 0.588426271 -0.225161488 0.143308508 -0.00196286901
}

@test "the conditional tests are anova's" {
    true_states >in.crs
    chromdom regress -e 'regression:y~a,b' --add cpg in.crs >out.tsv
    agrees out.tsv state 0 1 2 difference single
    agrees out.tsv f_conditional 1e-7 0.566379967 167.37185 51.5943277 12.549175
    agrees out.tsv df_residual_conditional 0 282 310 592 596
    agrees out.tsv p_conditional 1e-7 0.452328765 6.59496764e-31 2.05870094e-12 4.27386529e-04
    agrees out.tsv r2_without_conditional 1e-8 0.781480527 0.313711686 NA 0.588426271
    chromdom regress -e 'regression:y~a,b' --drop a,b in.crs | grep -v '^y.difference' >out.tsv
    agrees out.tsv df_conditional 0 2 2 2
    agrees out.tsv p_conditional 1e-7 3.45028933e-94 3.77378278e-26 8.17752957e-116
}

@test "the conditional figures of a logistic regression are glm's" {
    true_states >in.crs
    chromdom regress -e 'logistic:on~a,b' --table coefficients in.crs >out.tsv
    agrees out.tsv estimate_conditional 1e-7 -0.968588238 2.243817728 0.101381718 1.692739975 -1.717445411 0.0116129723
    agrees out.tsv se_conditional 1e-6 0.177466242 0.292337666 0.153373047 0.235529641 0.218564386 0.143812118
    chromdom regress -e 'logistic:on~a,b' --drop b in.crs | grep -v '^on.difference' >out.tsv
    agrees out.tsv p_conditional 1e-7 0.508000447 0.935633958 0.382117523
    agrees out.tsv r2_with_conditional 1e-7 0.3636958 0.263761448 0.00427814689
    chromdom regress -e 'logistic:on~a,b' in.crs >out.tsv
    # 1 - (235.569688 + 319.130142) / (821.827495 / (1 - 0.00427814689))
    agrees out.tsv r2_conditional 1e-6 0.3636958 0.2637614 0.3279286 0.004278147
}

@test "the observed information is the likelihood's Hessian" {
    errors -e 'regression:y~a,b' --distance 4000
    near "$(of_model .log_likelihood <fitted.crs)" -869.171545 1e-5
    agrees out.tsv estimate 1e-4 1.04412556 1.99266832 -0.00564237 3.35219615 0.48179711 -0.04595936
    agrees out.tsv se 1e-3 0.06125544 0.06707068 0.05606421 0.05673216 0.05167820 0.04610787
    errors -e 'regression:y~a,b' --mixture
    agrees out.tsv se 1e-3 0.06806999 0.06806963 0.05965872 0.06952442 0.06673234 0.06029707
    # R has 0.1012166, before the allowance of 0.4% and 0.7%; independent states would give 0.0958.
    near "$(chromdom regress --errors information --table differences fitted.crs | column_of se | sed -n 2p)" 0.10177 2e-4
}

@test "so it is in a joint model, with a second response often missing, and for logistic" {
    errors -e 'regression:y~a,b' -e gaussian:a --distance 4000
    agrees out.tsv se 1e-3 0.06282037 0.07182277 0.05802768 0.05647138 0.04977330 0.04423140
    errors -e 'regression:y,z~a,b' --distance 4000
    near "$(of_model .log_likelihood <fitted.crs)" -1899.9494 1e-4
    agrees out.tsv se 1e-3 0.05985813 0.06771518 0.05631794 0.05641405 0.05182579 0.04491743 \
        0.15846537 0.18097606 0.14865699 0.19943773 0.18509032 0.16459737
    fitted -e 'logistic:on~a,b' --distance 4000 | chromdom regress --errors information --table coefficients >out.tsv
    agrees out.tsv estimate 1e-4 -1.092337 2.307430 0.102758 2.361333 -2.685906 0.134041
    agrees out.tsv se 1e-3 0.2568409 0.4815556 0.1649615 0.6236368 0.6360405 0.2605835
}

@test "an added column is fitted with the states unknown, and tested as a dropped one is" {
    fitted -e 'regression:y~a,b' --distance 4000 | chromdom decode -o in.crs
    chromdom regress --add cpg --errors information --table coefficients in.crs | awk 'NR == 1 || $3 == "cpg"' >out.tsv
    agrees out.tsv estimate 1e-3 -0.05819212 0.87631425
    agrees out.tsv se 1e-2 0.12112983 0.07225308
    chromdom regress --add cpg in.crs >out.tsv
    # shellcheck disable=SC2046
    agrees out.tsv f 1e-3 $(fitted -e 'regression:y~a,b,cpg' --distance 4000 | chromdom regress --drop cpg | column_of f)
    between "$(chromdom regress --add cpg --errors information in.crs | column_of p | sed -n 3p)" 0 1e-8
}

@test "with one state the observed information gives lm's figures" {
    genes | chromdom import -q | chromdom train -q -k 1 -e 'regression:y~a,b' -o in.crs
    chromdom regress --errors information --table coefficients in.crs >out.tsv
    agrees out.tsv se 1e-6 0.0604459254 0.0614126413 0.0555808042
    agrees out.tsv p 1e-4 9.57639534e-115 1.44594558e-96 0.999330051
    agrees out.tsv upper 1e-6 1.85648142 1.67484327 0.10911099 # estimate + qt(0.975, 597) * se
    chromdom regress --errors information --drop a,b in.crs >out.tsv
    agrees out.tsv f 1e-6 426.764951 NA
    same "$(chromdom regress --table differences in.crs | wc -l)" 1
}

@test "errors do not depend on the columns' units, the threads, or other emissions' families" {
    errors -e 'regression:y~a,b' -e gaussian:a,b:covariance=full -e bernoulli:cpg -e poisson:on
    chromdom regress -t 1 --table coefficients fitted.crs >one.tsv
    chromdom regress -t 3 --table coefficients fitted.crs | cmp - one.tsv
    edited 'NR > 1 { $5 = 1e6 + $5 * 100; $6 *= 1e-6 }' |
        chromdom train -q -k 2 -e 'regression:y~a,b' -e gaussian:a,b:covariance=full -e bernoulli:cpg -e poisson:on |
        chromdom regress --table coefficients | awk 'NR == 1 || $3 == "b"' >out.tsv
    # shellcheck disable=SC2046
    agrees out.tsv se 1e-2 $(awk '$3 == "b" { print $5 * 1e6 }' one.tsv)
}

@test "probabilities on the boundary leave the errors of states that are certain" {
    # Each chromosome is in one state, and the states lie 100 apart.
    edited 'NR > 1 && $1 ~ /[135]/ { $8 += 100 }' | chromdom train -q -k 2 -e 'regression:y~a,b' |
        chromdom regress --errors information --table coefficients >out.tsv
    # shellcheck disable=SC2046
    agrees out.tsv se 1e-4 $(column_of se_conditional <out.tsv)
    between "$(column_of se <out.tsv | head -1)" 0.01 1
}

@test "a model that was not fitted to these records gets no default errors" {
    fitted -e 'regression:y~a,b' --save model.json -o in.crs
    genes 600 7 | chromdom import -q | chromdom regress --model model.json --table coefficients >out.tsv 2>said
    grep -q 'not at a maximum' said
    agrees out.tsv se 0 NA NA NA NA NA NA
    between "$(column_of se_conditional <out.tsv | head -1)" 0.04 0.08
}

@test "aliased predictors, separation and empty states give NA" {
    edited 'NR == 1 { $11 = "state" } NR > 1 && $11 == 1 { $7 = 1; $10 = $5 > 0 } $11 == 2 { $11 = 3 }' >in.crs
    chromdom regress -e 'regression:y~cpg,a,b' --table coefficients in.crs | head -9 >out.tsv
    agrees out.tsv se_conditional 1e-8 0.0587774968 NA 0.0695773121 0.0558460685 NA NA NA NA
    chromdom regress -e 'regression:y~a,b' in.crs >out.tsv
    agrees out.tsv r2_conditional 1e-8 0.781480527 NA 0.313711686 0.836498411 0.588426271
    chromdom regress -e 'regression:y~a,b' --add cpg in.crs | head -4 >out.tsv
    agrees out.tsv p_conditional 1e-7 NA NA 6.59496764e-31
    chromdom regress -e 'logistic:on~a,b' --table coefficients in.crs | head -4 >out.tsv
    agrees out.tsv estimate_conditional 0 NA NA NA
}

@test "regress says what is wrong" {
    fitted -e 'regression:y~a,b' -o in.crs
    fails 2 'not both' chromdom regress --add cpg --drop a in.crs
    fails 2 'not both' chromdom regress -e 'regression:y~a' --model model.json in.crs
    fails 2 'no model' chromdom regress -e 'regression:y~a' --errors information in.crs
    fails 2 'needs the columns' chromdom regress --table tests in.crs
    fails 1 "'a' is in the regression already" chromdom regress --add a in.crs
    fails 1 "'cpg' is no predictor" chromdom regress --drop cpg in.crs
    fails 1 'decode' chromdom regress -e 'regression:y~a' in.crs
    fails 1 'no regression' chromdom regress <(fitted -e gaussian:y)
    fails 1 'no model' chromdom regress <(true_states)
    fails 1 'expected 0 or 1' chromdom regress -e 'logistic:y~a' <(true_states)
    fails 1 'no records' chromdom regress <(chromdom select -q --where 'y>100' in.crs)
    fails 1 "no record has 'z'" chromdom regress -e 'regression:z~a' <(true_states | chromdom select -q --where 'name==g0')
}

@test "a logistic model's default p-values are calibrated" {
    slow_test
    # Simulated: two overlapping states, and eight predictors that have no effect in either.
    for seed in $(seq 25); do
        awk -v seed="$seed" 'function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand()) }
            BEGIN { srand(seed); OFS = "\t"; print "y", "z", "x1\tx2\tx3\tx4\tx5\tx6\tx7\tx8"
                for (i = 0; i < 2000; i++) {
                    if (rand() < 0.1) state = !state
                    row = (rand() < 0.25 + 0.5 * state) OFS 1.5 * state + normal()
                    for (m = 0; m < 8; m++) row = row OFS normal()
                    print row
                } }' | chromdom import -q | chromdom train -q -k 2 --restarts 1 -e 'logistic:y~x*' -e gaussian:z |
            chromdom decode | chromdom regress -q --table coefficients | awk 'NR == 1 || /\tx[1-8]\t/' | column_of p
    done >values
    same "$(grep -c '^[0-9]' values)" 400
    # The 99.8% binomial limits at 0.05 and at 0.5.
    between "$(awk '$1 <= 0.05' values | wc -l)" 8 34
    between "$(awk '$1 <= 0.5' values | wc -l)" 169 231
}
