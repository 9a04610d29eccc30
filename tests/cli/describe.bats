#!/usr/bin/env bats
load helpers
load helpers_rows

# Two states that take turns. In R, state 1 has x = a and y = u, and state 2 has x = b and y = v.
two_states() {
    local a=(1.5 2 4 4.5 7 3 9 2.5) b=(10 6 8.5 12 5 7 11 20) u=(2 1 5 3 8 2 6 4) v=(3 9 4 1 7 8 2 0)
    local rows=('state label x y kept') i
    for i in {0..7}; do
        rows+=("1 low ${a[i]} ${u[i]} $((i < 3))" "2 high ${b[i]} ${v[i]} $((i < 3))")
    done
    stream two.crs "${rows[@]}"
}

# value NAME ROW <TABLE
value() {
    column_of "$1" | sed -n "$2p"
}

@test "describe: the summary has R's mean, variance and quartiles" {
    two_states
    chromdom describe -c x,y two.crs >out.tsv
    # mean(a), var(a), quantile(a); and the same for the whole numbers u
    same "$(sed -n 2,3p out.tsv | flat)" \
        '1 low all x NA NA 8 8 4.1875 6.78125 1.5 2.375 3.5 5.125 9|1 low all y NA NA 8 8 3.875 5.553571429 1 2 3.5 5.25 8'
}

@test "describe: differences have Welch's test, and the jackknife's" {
    two_states
    chromdom describe -c x,y --table differences two.crs >out.tsv
    near "$(value mean_difference 1 <out.tsv)" -5.75 1e-9
    near "$(value p_independent 1 <out.tsv)" 0.01206034057 1e-9 # t.test(a, b)
    # d = sapply(1:4, function(i) mean(a[B != i]) - mean(b[B != i])) with B = rep(1:4, each = 2);
    # se = sqrt(3/4 * sum((d - mean(d))^2)); 2 * pt(-5.75 / se, 3)
    near "$(value se 1 <out.tsv)" 1.79988425554 1e-8
    near "$(value p_jackknife 1 <out.tsv)" 0.04953428676 1e-9
    # Four circles, on each of which a shift either keeps the states or swaps them: 2 * (1/2)^4.
    near "$(value p 1 <out.tsv)" 0.125 0.025
}

@test "describe: a rare state that lacks a skewed column's large values does not differ for that" {
    awk 'BEGIN {
        srand(1); printf "state\treal"; for (c = 0; c < 200; c++) printf "\tx%d", c; print ""
        for (i = 0; i < 1000; i++) {
            rare = i % 100 < 2
            printf "%d\t%.3f", 1 + rare, rare + rand()
            for (c = 0; c < 200; c++) printf "\t%.3g", exp(4 * (rand() + rand() + rand()))
            print ""
        }
    }' | chromdom import -q | chromdom describe --table differences >out.tsv
    between "$(value p 1 <out.tsv)" 0 1e-6
    near "$(value p_bonferroni 1 <out.tsv)" "$(value p 1 <out.tsv | awk '{ print 201 * $1 }')" 1e-9
    between "$(column_of p <out.tsv | sed 1d | awk '$1 <= 0.05' | wc -l)" 1 15
    between "$(column_of p_jackknife <out.tsv | sed 1d | awk '$1 <= 0.05' | wc -l)" 25 200
}

@test "describe: a table that is sorted by state still shows a difference" {
    awk 'BEGIN { srand(1); print "state\tx"; for (i = 0; i < 40000; i++) print 1 + (i >= 20000) "\t" (i >= 20000) + rand() }' |
        chromdom import -q | chromdom describe --table differences >out.tsv
    between "$(column_of p <out.tsv)" 0 0.01
}

@test "describe: correlations and their difference are R's" {
    two_states
    chromdom describe -c x,y --table correlations two.crs >out.tsv
    near "$(value correlation 1 <out.tsv)" 0.8074839553 1e-9
    near "$(value correlation 2 <out.tsv)" -0.8486254561 1e-9
    chromdom describe -c x,y --table correlation-differences two.crs >out.tsv
    near "$(value correlation_difference 1 <out.tsv)" 1.656109411 1e-8
    # 2 * pnorm(-abs(atanh(cor(a, u)) - atanh(cor(b, v))) / sqrt(2 / 5))
    near "$(value p_independent 1 <out.tsv)" 0.0001776527834 1e-11
}

@test "describe: a missing value drops out of its own pairs, and a constant has no correlation" {
    stream in.crs 'state x y z' '1 NA 2 0.1' '1 2 1 0.1' '1 4 5 0.1' '1 4.5 3 0.1' '1 7 8 0.1' \
        '1 3 2 0.1' '1 9 6 0.1' '1 2.5 4 0.1' 'NA 50 50 50'
    chromdom describe --table correlations in.crs >out.tsv 2>said
    grep -q '1 of 9 records have no state' said
    same "$(column_of observed <out.tsv | flat)" '7|7|8'
    near "$(value correlation 1 <out.tsv)" 0.7824542251 1e-9 # cor(x, y, use = "complete")
    same "$(value correlation 2,3 <out.tsv | flat)" 'NA|NA'
}

@test "describe: --by splits each state, and compares within states and within groups" {
    two_states
    same "$(chromdom describe -c x --by kept two.crs | cut -f 1,3,7,9 | sed 1d | flat)" \
        '1 kept=0 5 5.2|1 kept=1 3 2.5|2 kept=0 5 11|2 kept=1 3 8.166666667'
    same "$(chromdom describe -c x --by kept --table differences two.crs | cut -f 1,3,4,6 | sed 1d | flat)" \
        '1 kept=0 1 kept=1|1 kept=0 2 kept=0|1 kept=1 2 kept=1|2 kept=0 2 kept=1'
    fails 1 'column of 0 and 1, but y has 2' chromdom describe --by y two.crs
    stream samples.crs 'sample chrom start end x' 'A chr1 0 10 1' 'A chr1 10 20 3' 'B chr1 0 10 7'
    same "$(chromdom describe --by sample samples.crs | cut -f 3,9 | sed 1d | flat)" 'A 2|B 7'
}

@test "describe: neighbours are pairs inside one chromosome, by powers of ten" {
    stream in.crs 'chrom start end state x' 'chr1 0 5 1 1' 'chr1 99 105 1 3' 'chr1 199 205 2 10' \
        'chr1 1000 1005 2 9' 'chr2 1005 1010 2 500'
    same "$(chromdom describe --table neighbors in.crs | cut -f 2-6 | sed 1d | flat)" '10 100 1 1 2|100 1000 0.5 2 4'
}

@test "describe: neighbours are followed from block to block" {
    many_bins in.crs 9000
    chromdom describe -c n --table neighbors in.crs >out.tsv
    same "$(column_of pairs <out.tsv)" 17998
    near "$(column_of mean <out.tsv)" \
        "$(awk 'NR > 2 && $1 == c { d = $4 - n; s += d < 0 ? -d : d } { c = $1; n = $4 } END { printf "%.9f", s / 17998 }' in.crs.tsv)" 1e-7
}

@test "describe: Gaussian and Poisson fits are probabilities of the same events" {
    stream in.crs y 0 0 1 1 2 2 2 3 5 9
    chromdom describe --table families in.crs >out.tsv
    near "$(column_of poisson_log_likelihood <out.tsv)" -23.55325194 1e-7 # sum(dpois(y, m, log = TRUE))
    # sum(log(pnorm(y + .5, m, s) - ifelse(y == 0, 0, pnorm(y - .5, m, s))))
    near "$(column_of gaussian_log_likelihood <out.tsv)" -22.0271628 1e-7
    near "$(column_of poisson_distance <out.tsv)" 0.1561868841 1e-9 # max(abs(ecdf(y)(0:30) - ppois(0:30, m)))
    near "$(column_of gaussian_distance <out.tsv)" 0.2 1e-9
    same "$(column_of better <out.tsv)" gaussian
    chromdom describe --table histogram in.crs >out.tsv
    same "$(column_of observed <out.tsv | flat)" '2|2|3|1|0|1|0|0|0|1|0'
    near "$(value poisson 3 <out.tsv)" 2.565156207 1e-8  # 10 * dpois(2, m)
    near "$(value gaussian 1 <out.tsv)" 2.190024241 1e-8 # 10 * pnorm(.5, m, s)
    near "$(column_of gaussian <out.tsv | awk '{ sum += $1 } END { print sum }')" 10 1e-4
}

@test "describe: Poisson draws choose the Poisson, and negative values rule it out" {
    echo '{"format": 1, "states": 1, "initial": [1], "transition": [[1]], "emissions":
           [{"plugin": "poisson", "columns": ["n"], "parameters": {"rate": [[3]]}}]}' >model.json
    same "$(chromdom simulate --model model.json -n 5000 | chromdom describe --table families | column_of better)" poisson
    stream in.crs y -3.2 0 1 4
    chromdom describe --table families in.crs >out.tsv 2>said
    grep -q 'y is rounded' said
    same "$(column_of poisson_log_likelihood <out.tsv)" NA
}

@test "describe: p is calibrated where neighbours are correlated, and p_independent is not" {
    # 400 autoregressive columns that have nothing to do with the sticky states.
    awk 'BEGIN {
        srand(1); printf "state"; for (c = 0; c < 400; c++) printf "\tx%d", c; print ""
        for (i = 0; i < 1500; i++) {
            if (rand() < 0.05) state = !state
            printf "%d", state + 1
            for (c = 0; c < 400; c++) printf "\t%.3f", x[c] = 0.85 * x[c] + rand() - 0.5
            print ""
        }
    }' | chromdom import -q -o null.crs
    chromdom describe --table differences null.crs >means.tsv
    chromdom describe -c 'x?,x[1-3]?' --table correlation-differences null.crs >correlations.tsv
    for table in means.tsv correlations.tsv; do
        between "$(column_of p <"$table" | awk '{ n += $1 < 0.05 } END { print n / NR }')" 0.015 0.09
        between "$(column_of p_independent <"$table" | awk '{ n += $1 < 0.05 } END { print n / NR }')" 0.2 1
    done
}

@test "describe: every table is the same on any number of threads" {
    many_bins bins.crs 9000
    chromdom train -q -k 2 -e gaussian:n,x --max-iter 2 bins.crs | chromdom decode -q -o in.crs
    for table in summary differences correlations correlation-differences neighbors families histogram; do
        chromdom describe -q -t 1 --table "$table" in.crs >one.tsv
        chromdom describe -q -t 7 --table "$table" in.crs | cmp - one.tsv
    done
}

@test "describe: no records, one record, one state and no values give an answer or a message" {
    stream one.crs 'state x y' '1 5 NA'
    same "$(chromdom describe -c x,y one.crs | cut -f 8-13 | sed 1d | flat)" '1 5 NA 5 5 5|0 NA NA NA NA NA'
    same "$(chromdom select --where 'x>9' one.crs | chromdom describe | wc -l)" 1
    fails 1 'two states or groups' chromdom describe --table differences one.crs
    fails 2 'at least two columns' chromdom describe -c x --table correlations one.crs
    fails 1 'need coordinates' chromdom describe --table neighbors one.crs
    stream lone.crs 'state x' '1 5' '2 6' '2 7'
    same "$(chromdom describe --table differences lone.crs | column_of p)" NA
}
