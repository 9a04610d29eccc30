#!/usr/bin/env bats
# shellcheck disable=SC2016
# R squared is lm's, by tests/studies/regression-reference.R.
load helpers
load helpers_regression

permute() {
    chromdom permute -q -e 'regression:y~a,b' "$@" in.crs
}

# The genes of each true state, all genes, and three that are too few.
terms() {
    genes | awk -v OFS='\t' 'NR > 1 { print $4, "state" $11; print $4, "every" } NR > 1 && NR < 5 { print $4, "few" }' >terms.tsv
    true_states >in.crs
}

@test "sets that are explained well and badly are both found" {
    terms
    chromdom permute -e 'regression:y~a,b' --stat r2 --terms terms.tsv in.crs 2>said |
        { read -r titles; echo "$titles"; sort -r; } >out.tsv
    grep -q '3 tested, 1 with no more genes' said
    agrees out.tsv name 0 state2 state1 every
    agrees out.tsv observed 1e-8 0.313711686 0.781480527 0.588426271
    agrees out.tsv expected_anywhere 1e-2 0.589 0.589 0.588426
    agrees out.tsv p_anywhere 1e-6 0.001998002 0.001998002 1
    agrees out.tsv q_anywhere 1e-6 0.002997003 0.002997003 1
    agrees <(head -3 out.tsv) q 1e-6 0.002997003 0.002997003
    agrees <(head -3 out.tsv) p_smaller 1e-6 0.000999001 1
    agrees <(head -3 out.tsv) p_smaller_anywhere 1e-6 0.000999001 1
    agrees <(head -3 out.tsv) p_larger_anywhere 1e-6 1 0.000999001
    between "$(column_of p <out.tsv | tail -1)" 0.2 1
    agrees out.tsv genes 0 314 286 600
}

@test "a column of 0 and 1 is a set, and annotation files add up and take names" {
    terms
    awk '$2 == "state2" { print $1 }' terms.tsv >listed.txt
    permute --stat r2 --set listed.txt -n 20 >wanted.tsv
    chromdom join -q listed.txt in.crs -o joined.crs
    chromdom permute -q -e 'regression:y~a,b' --stat r2 -c listed -n 20 joined.crs | cmp - wanted.tsv

    grep state1 terms.tsv >first.tsv
    grep state2 terms.tsv >second.tsv
    printf 'state1\tthe first kind\nstate2\tthe second kind\n' >names.tsv
    permute --stat r2 --terms first.tsv --terms second.tsv --names names.tsv -n 20 >out.tsv
    same "$(column_of description <out.tsv | sort | xargs)" "the first kind the second kind"
}

@test "a set's draws depend neither on the other sets, nor on threads or instructions" {
    terms
    awk '$2 == "state2" { print $1 }' terms.tsv >state2.txt
    permute --stat r2 --set state2.txt -n 21 --table null -t 1 >alone.tsv
    permute --stat r2 --set state2.txt -n 21 --table null -t 3 | cmp - alone.tsv
    same "$(column_of value <alone.tsv | sort -u | wc -l)" 21
    CHROMDOM_SIMD=baseline permute --stat r2 --terms terms.tsv -n 21 --table null | grep -E '^(name|state2)' >out.tsv
    # shellcheck disable=SC2046
    agrees out.tsv value 1e-9 $(column_of value <alone.tsv)
}

@test "without any effect the expected R squared is predictors / (genes - 1)" {
    edited 'NR > 1 { $8 = sin(NR * NR); $7 = 1 }' >in.crs
    seq -f 'g%g' 11 >eleven.txt
    # The constant predictor adds nothing.
    near "$(chromdom permute -q --stat r2 -e 'regression:y~a,cpg,b' --set eleven.txt -n 20000 in.crs | column_of expected_anywhere)" 0.2 0.01
}

@test "the states' difference is tested against random splits" {
    terms
    permute --stat r2-difference >out.tsv
    agrees out.tsv name 0 all:1-2
    agrees out.tsv r2 1e-8 0.781480527
    agrees out.tsv other_r2 1e-8 0.313711686
    agrees out.tsv observed 1e-8 0.467768841
    agrees out.tsv p 1e-6 0.001998002
    agrees out.tsv p_anywhere 1e-6 0.001998002
    near "$(column_of expected_anywhere <out.tsv)" 0 0.01
    agrees <(permute --stat r2-difference --terms terms.tsv) name 0 every:1-2
    # The smaller group has the larger R squared by chance, on whichever side it stands.
    edited 'NR == 1 { $11 = "state" } NR > 1 { $8 = sin(NR * NR); $11 = NR > 12 ? 1 : 2 }' >in.crs
    near "$(permute --stat r2-difference -n 4000 | column_of expected_anywhere)" -0.1966 0.015 # 2 / 588 - 2 / 10
}

# one_regression SEED: y = a + b + noise in both states, but a and b vary more in the second.
one_regression() {
    awk -v OFS='\t' -v seed="$1" 'function noise() { return rand() + rand() + rand() - 1.5 }
        BEGIN { srand(seed); print "state", "a", "b", "y"
            for (i = 0; i < 800; i++) { s = 1 + int(i / 10) % 2; a = s * noise(); b = s * noise(); print s, a, b, a + b + noise() } }' |
        chromdom import -q
}

@test "states that differ only in their predictors have the R squared that one regression gives them" {
    one_regression 1 >in.crs
    permute --stat r2-difference >out.tsv
    near "$(column_of expected <out.tsv)" -0.222 0.05 # 2 / 3 - 8 / 9
    between "$(column_of p <out.tsv)" 0.02 1
    agrees out.tsv p_anywhere 1e-6 0.001998002
}

@test "genes on the flat part of one curve have the R squared that the curve gives them" {
    # y = tanh(2 a) + noise. A straight line through all genes would give those with a > 1 about 0.4.
    awk -v OFS='\t' 'function noise() { return rand() + rand() + rand() - 1.5 }
        BEGIN { srand(1); print "a", "b", "y", "high"
            for (i = 0; i < 3000; i++) { a = 2 * noise(); print a, noise(), 1 - 2 / (1 + exp(4 * a)) + noise() / 2, (a > 1) } }' |
        chromdom import -q -o in.crs
    permute --stat r2 -c high -n 199 >out.tsv
    between "$(column_of expected <out.tsv)" 0 0.03
    between "$(column_of p <out.tsv)" 0.02 1
}

@test "states that the response chose are chosen again in every draw" {
    for seed in 1 2 3 4 5 6; do
        one_regression $seed | chromdom select -q --drop state | chromdom train -q -k 2 -e 'regression:y~a,b' |
            chromdom decode -q -o in.crs
        chromdom permute --stat r2-difference -n 199 in.crs 2>>said | sed 1d
    done >out.tsv
    grep -q 'y helped to choose the states' said
    between "$(awk -F'\t' '$4 <= 0.05' out.tsv | wc -l)" 0 1
    between "$(awk -F'\t' '$14 <= 0.05' out.tsv | wc -l)" 3 6

    genes 5000 | chromdom import -q | chromdom train -q -k 2 -e 'regression:y~a,b' | chromdom decode -q -o in.crs
    chromdom permute -q --stat r2-difference -n 199 -t 1 in.crs >out.tsv
    agrees out.tsv p 1e-6 0.01
    chromdom permute -q --stat r2-difference -n 199 -t 3 in.crs | cmp - out.tsv
    edited '{ $11 = NR == 1 ? "state" : 1 + NR % 2 }' | chromdom train -q -k 2 -e 'regression:y~a,b' -o other.crs
    fails 0 'does not give its states' chromdom permute --stat r2-difference -n 9 other.crs
}

@test "the regression is the model's, with rows for each response" {
    terms
    fitted -e 'regression:y,z~a,b' | chromdom permute -q --stat r2 --terms terms.tsv -n 50 | grep -E '^(name|every)' >out.tsv
    same "$(cut -f 1,8 out.tsv | sort | xargs)" 'every:y 600 every:z 480 name genes'
}

@test "permute says what R squared needs" {
    terms
    printf 'g1\ng2\n' >two.txt
    fails 2 'needs --set' permute --stat r2
    fails 1 '0 and 1' permute --stat r2 --set two.txt -c a
    fails 2 'belong to --stat r2' permute --stat variance
    grep few terms.tsv >few.tsv
    fails 1 "the regression's 3 coefficients" permute --stat r2 --terms few.tsv
    fails 1 'no model' chromdom permute --stat r2 --set two.txt in.crs
    chromdom select -q --where 'state==1' in.crs -o in.crs
    fails 1 'two states' permute --stat r2-difference
}

@test "mouse housekeeping genes are explained worse than random ones, as in the paper" {
    need_data
    chromdom import -q "$DATA/mesc_7marks/genes.mm9.tsv.gz" | chromdom select -q --where 'ESC_RPKM>0' |
        chromdom scale -q --log -c ESC_RPKM | chromdom quantile-normalize -q -c 'H3*,H4*' |
        chromdom permute -q --stat r2 -e 'regression:ESC_RPKM~H3*,H4*' --set "$DATA/mouse_annotation/housekeeping.mouse.txt" >out.tsv
    near "$(column_of expected_anywhere <out.tsv)" 0.562 0.005
    between "$(column_of observed <out.tsv)" 0 0.5
    agrees out.tsv p_anywhere 1e-6 0.001998002
}

@test "a set that is too small gets NA and a note" {
    terms
    printf 'g1\ng2\n' >two.txt
    for stat in r2 r2-difference; do
        chromdom permute -e 'regression:y~a,b' --stat $stat --set two.txt in.crs >out.tsv 2>said
        same "$(tail -n +2 out.tsv | cut -f 2-7 | sort -u | xargs)" 'NA NA NA NA NA NA'
        grep '0 tested, .* no more genes than coefficients' said
    done
}
