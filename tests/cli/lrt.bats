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
    mouse | fit 3 | chromdom lrt -q --test shuffle -o tested.crs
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

@test "the default calls all four Hox clusters, and most olfactory receptors" {
    need_data
    mouse | fit 3 | chromdom lrt -q | chromdom select -q --where significant==1 | chromdom view -c symbol >called
    same "$(grep -cxE 'Hox[abc]5|Hoxd9' called)" 4
    between "$(grep -c ^Olfr called)" 634 845 # three quarters of them
}

@test "on shuffled genes only the chi-square test finds domains" {
    slow_test
    need_data
    for seed in 1 2 3; do
        mouse | chromdom select -q --shuffle --seed $seed | fit 3 >decoded.crs
        between "$(chromdom lrt -q decoded.crs | sizes | wc -l)" 0 2
        between "$(chromdom lrt -q --test shuffle decoded.crs | sizes | wc -l)" 0 2
        between "$(chromdom lrt -q --test chisq decoded.crs | sizes | wc -l)" 70 150
    done
}

write_model() {
    echo '{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": ['"$1"'], "emissions": [{"plugin":
        "gaussian", "columns": ["x"], "parameters": {"mean": [[0], ['"$2"']], "variance": [[1], [1]]}}]}' >model.json
}

@test "lambda, its p-value and the score follow their formulas" {
    write_model '[0.9, 0.1], [0.1, 0.9]' 4
    printf '%s\n' x 0 1 -1 4 5 | chromdom import -q | chromdom decode --model model.json | chromdom lrt -q --test shuffle | chromdom view >tested.tsv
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
    printf '%s\n' x 0 0 0 0 10 10 | chromdom import -q | chromdom decode --model model.json | chromdom lrt -q --test shuffle -n 20000 | chromdom view >tested.tsv
    # At the lower score: those 5 runs, and all 4 low ones together in 3 placings, over 2 observed runs.
    near "$(column_of q <tested.tsv | tail -1)" "$(awk 'BEGIN { print (5 + 3) / 15 / 2 }')" 0.01
}

@test "the FDR holds where the records have no order, under both ways of decoding" {
    slow_test
    write_model '[0.6, 0.4], [0.6, 0.4]' 2
    chromdom simulate -q --model model.json -n 1000 -o data.crs
    write_model '[0.8, 0.2], [0.3, 0.7]' 2
    methods=(viterbi posterior)
    for seed in $(seq 60); do
        chromdom select -q --shuffle --seed "$seed" data.crs | chromdom decode --model model.json --method "${methods[seed % 2]}" |
            chromdom lrt --test shuffle -n 100 --fdr 0.2 --seed "1$seed" 2>&1 >/dev/null | awk '{ print ($3 > 0) }'
    done >any
    # Under a complete null the FDR is the chance of any call; these are the 99.8% binomial limits.
    between "$(grep -c 1 any)" 3 22
}

# calls [OPTION]...: the number of domains in decoded.crs.
calls() { chromdom lrt -q -n 200 "$@" decoded.crs | sizes | wc -l; }

decode_two() { chromdom import -q | chromdom train -q -k 2 -e "$1" | chromdom decode -q -o decoded.crs; }

NORMAL='function normal() { return sqrt(-2 * log(1 - rand())) * cos(6.2832 * rand()) }'

# noisy_genes CODE: 3,000 genes with three marks, which the awk code may change from plain noise.
noisy_genes() {
    awk -v OFS='\t' "$NORMAL"' BEGIN { srand(1); print "chrom", "tss", "x", "y", "z"
        for (i = 0; i < 3000; i++) { x = normal(); y = normal(); z = normal(); tss += 30000
            '"$1"'; print "chr1", tss, x, y, z; a = x; b = y; c = z } }' | decode_two gaussian
}

@test "isoforms, copy number and noise that carries over fool the shuffle test, and not the default" {
    for code in 'if (i % 50 > 40) { tss -= 29990; x = a; y = b; z = c }' \
        'gain = i % 700 < 200; x += gain; y += gain; z += gain' \
        'x = 0.5 * a + x; y = 0.5 * b + y; z = 0.5 * c + z'; do
        noisy_genes "$code"
        between "$(calls --test shuffle)" 3 3000
        same "$(calls)" 0
    done
}

@test "domains of one mark are found inside gains of all marks, and outside them" {
    noisy_genes 'gain = i % 700 < 200; x += gain + 5 * (i % 300 < 20); y += gain; z += gain'
    echo '{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.1, 0.9]], "emissions": [{"plugin": "gaussian",
        "columns": ["x", "y", "z"], "parameters": {"mean": [[0, 0, 0], [5, 0, 0]], "variance": [[1, 1, 1], [1, 1, 1]]}}]}' >model.json
    chromdom decode -q --model model.json decoded.crs >again.crs
    mv again.crs decoded.crs
    same "$(calls)" 10
}

@test "a cluster of short genes is no domain, although their means over the body are noisy" {
    awk -v OFS='\t' "$NORMAL"' BEGIN { srand(1); print "chrom", "start", "end", "x"
        for (i = 0; i < 20000; i++) print "chr1", 1000 * i, 1000 * i + 1000, normal() }' | chromdom import -q -o bins.crs
    awk -v OFS='\t' 'BEGIN { for (i = 0; i < 500; i++) print "chr1", 40000 * i, 40000 * i + (i % 100 < 25 ? 1000 : 30000), "g" i, 0, "+" }' >genes.bed
    chromdom tss-window -q --genes genes.bed --region x=body bins.crs | chromdom train -q -k 2 -e gaussian | chromdom decode -q -o decoded.crs
    between "$(calls --test shuffle)" 5 500
    same "$(calls)" 0
}

# wavy_bins FOLD [BINS]: 10,000 bins whose coverage varies, with ten domains in which x has FOLD times as much.
wavy_bins() {
    awk -v OFS='\t' -v fold="$1" -v bins="${2:-30}" "$NORMAL"'
        function reads(mean, n) { while ((mean += log(1 - rand())) > 0) n++; return n + 0 }
        BEGIN { srand(1); print "chrom", "start", "end", "x", "y"
            for (i = 0; i < 10000; i++) { level = 0.95 * level + 0.1 * normal(); mean = 4 * exp(level)
                print "chr1", 200 * i, 200 * i + 200, reads(mean * (i % 1000 < bins ? fold : 1)), reads(mean) } }'
}

@test "among bins, coverage that varies is no domain, and a mark over it is" {
    wavy_bins 1 | decode_two negbin
    between "$(calls --test shuffle)" 10 10000
    same "$(calls)" 0
    wavy_bins 10 | decode_two negbin
    same "$(chromdom lrt -q decoded.crs | chromdom segment --significant | chromdom view | column_of start |
        awk '{ print int($1 / 200000 + 0.5) }' | xargs)" "$(seq 0 9 | xargs)"
    # Each sample is tested by itself.
    chromdom cat -q a=decoded.crs b=decoded.crs >both.crs
    same "$(chromdom lrt -q both.crs | sizes | wc -l)" 20
}

@test "a mark that covers most bins still makes the domains" {
    wavy_bins 10 600 | decode_two negbin
    same "$(chromdom lrt -q decoded.crs | chromdom segment --significant | chromdom view | column_of size |
        awk '{ print int($1 / 100 + 0.5) }' | xargs)" "6 6 6 6 6 6 6 6 6 6"
}

@test "real input DNA has no domains, and real marks have theirs" {
    slow_test
    need_data
    pilot() { zcat "$DATA/roadmap_counts_pilot/counts.200bp.tsv.gz" | awk -v cell="$1" 'NR == 1 || $1 == cell'; }
    for cell in E116 E123; do
        pilot $cell | cut -f 2-4,13 | sed 1s/Input/reads/ | decode_two negbin
        between "$(calls --test shuffle)" 5 8000
        same "$(calls)" 0
        pilot $cell | chromdom import -q | chromdom train -q -k 4 | chromdom decode -q -o decoded.crs
        # Most bins that are rich in H3K4me3 lie in domains.
        between "$(chromdom lrt -q decoded.crs | chromdom select -q --where 'H3K4me3>=30' | chromdom view |
            column_of significant | awk '{ sum += $1 } END { print sum / NR }')" 0.5 1
    done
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
