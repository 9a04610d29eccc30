#!/usr/bin/env bats
load helpers

fit() { chromdom train -q -k "$1" -e gaussian:H3K4me2,H3K4me3,H3K27me3,H3K9me3,H3K36me3 | chromdom decode; }

mouse() { chromdom import -q "$DATA/mesc_7marks/genes.mm9.tsv.gz"; }

sizes() { chromdom segment -q --significant | chromdom view | column_of size; }

@test "the chi-square test calls the reference domains of the mouse table" {
    need_data
    summary() { sizes | awk '{ sum += $1 } END { printf "%d %.1f", NR, sum / NR }'; }
    same "$(mouse | fit 2 | chromdom lrt -q --test chisq | summary)" "517 11.4"
    same "$(mouse | fit 3 | chromdom lrt -q --test chisq | summary)" "407 9.1"
}

@test "the shuffle test calls the Hox clusters, and the olfactory ones are the longest" {
    need_data
    mouse | fit 3 | chromdom lrt -q -o tested.crs
    chromdom view -c symbol,domain,size,q --no-header tested.crs | awk '{ print $(NF - 3), $(NF - 2), $(NF - 1), $NF }' >genes
    same "$(awk 'END { print $2 }' genes)" 7083
    between "$(sizes <tested.crs | wc -l)" 130 150
    between "$(sizes <tested.crs | sort -n | sed -n 1p)" 6 7 # 6 lies right at the threshold
    same "$(sizes <tested.crs | sort -n | tail -1)" 207
    between "$(awk '$4 <= 0.05 { print $2 }' genes | uniq | wc -l)" 205 235
    for gene in Hoxa5 Hoxb5 Hoxc5; do between "$(awk -v gene=$gene '$1 == gene { print $4 }' genes)" 0 0.01; done
    near "$(awk '$1 == "Hoxd9" { print $4 }' genes)" 0.02 0.01
    between "$(awk '$3 >= 100 { n++; olfactory += $1 ~ /^Olfr/ } END { print olfactory / n }' genes)" 0.7 1
}

@test "on shuffled genes only the chi-square test finds domains" {
    slow_test
    need_data
    for seed in 1 2 3; do
        mouse | chromdom select -q --shuffle --seed $seed | fit 3 >decoded.crs
        between "$(chromdom lrt -q decoded.crs | sizes | wc -l)" 0 2
        between "$(chromdom lrt -q --test chisq decoded.crs | sizes | wc -l)" 70 150
    done
}

write_model() {
    echo '{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": ['"$1"'], "emissions": [{"plugin":
        "gaussian", "columns": ["x"], "parameters": {"mean": [[0], ['"$2"']], "variance": [[1], [1]]}}]}' >model.json
}

@test "lambda, its p-value and the score follow their formulas" {
    write_model '[0.9, 0.1], [0.1, 0.9]' 4
    printf '%s\n' x 0 1 -1 4 5 | chromdom import -q | chromdom decode --model model.json | chromdom lrt -q | chromdom view >tested.tsv
    # The one-state fit has mean 1.8 and variance 5.36. With 2 degrees of freedom, p = exp(-lambda / 2).
    read -r lambda p score < <(awk 'BEGIN {
        OFMT = "%.12g"; lambda = -1 + 2 * log(5.36) + (2.2 ^ 2 + 3.2 ^ 2) / 5.36
        print lambda, exp(-lambda / 2), -2 * (log(0.4 + 0.6 * exp(-8)) + log(0.4 + 0.6 * exp(-12))) }')
    same "$(column_of size <tested.tsv | xargs)" "3 3 3 2 2"
    near "$(column_of lambda <tested.tsv | tail -1)" "$lambda" 1e-9
    near "$(column_of p_chisq <tested.tsv | tail -1)" "$p" 1e-9
    near "$(column_of score <tested.tsv | tail -1)" "$score" 1e-9
}

@test "q is the share of all orders that hold a run as good" {
    write_model '[0.5, 0.5], [0.5, 0.5]' 10
    # The run of 2 high values outscores the 4 low ones. They are neighbours in 5 of their 15 placings.
    printf '%s\n' x 0 0 0 0 10 10 | chromdom import -q | chromdom decode --model model.json | chromdom lrt -q -n 20000 | chromdom view >tested.tsv
    # At the lower score: those 5 runs, and all 4 low ones together in 3 placings, over 2 observed runs.
    near "$(column_of q <tested.tsv | tail -1)" "$(awk 'BEGIN { print (5 + 3) / 15 / 2 }')" 0.01
}

@test "the FDR holds where the records have no order, under both ways of decoding" {
    write_model '[0.6, 0.4], [0.6, 0.4]' 2
    chromdom simulate -q --model model.json -n 1000 -o data.crs
    write_model '[0.8, 0.2], [0.3, 0.7]' 2
    methods=(viterbi posterior)
    for seed in $(seq 60); do
        chromdom select -q --shuffle --seed "$seed" data.crs | chromdom decode --model model.json --method "${methods[seed % 2]}" |
            chromdom lrt -n 100 --fdr 0.2 --seed "1$seed" 2>&1 >/dev/null | awk '{ print ($3 > 0) }'
    done >any
    # Under a complete null the FDR is the chance of any call; these are the 99.8% binomial limits.
    between "$(grep -c 1 any)" 3 22
}

@test "one state, one record and no records have no domains" {
    printf '%s\n' x 0.5 1 3 | chromdom import -q | chromdom train -q -k 1 | chromdom decode -o decoded.crs
    for condition in 'x>0' 'x>2'; do
        same "$(chromdom select -q --where "$condition" decoded.crs | chromdom lrt -q | chromdom view | column_of significant | uniq)" 0
    done
    same "$(chromdom select -q --where 'x>9' decoded.crs | chromdom lrt -q | chromdom view | wc -l)" 1
}

@test "lrt needs states that fit the model" {
    printf 'x\tstate\n0.5\t3\n1\t1\n3\t2\n' | chromdom import -q -o own.crs
    fails 1 "has state 3" chromdom lrt <(chromdom train -q -k 1 own.crs)
    fails 1 "run decode first" chromdom lrt <(chromdom select -q --drop state own.crs)
}
