#!/usr/bin/env bats
load helpers

table() { tr ' ' '\t' | chromdom import -q -o "$1"; }
column() { printf '%s\n' x "${@:2}" | table "$1"; }
values() { chromdom view | column_of x | xargs; }
fitted() { chromdom nb-normalize -q --table fit --reference "${@:2}" | column_of "$1" | xargs; }

# counts SEED DEPTH SPREAD: 6,000 records whose means vary from 0.2 to 30, with log-normal noise of
# this spread. Under seed 2, ten records in each hundred have eight times the reads.
counts() {
    awk -v seed="$1" -v depth="$2" -v spread="$3" '
        function poisson(mean, count) { while ((mean += log(1 - rand())) > 0) count++; return count + 0 }
        BEGIN {
            srand(seed); print "x"
            for (i = 0; i < 6000; i++) {
                noise = spread * sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand())
                print poisson(depth * 0.2 * exp(i * 7 % 11 / 2 + noise) * (seed == 2 && i % 100 < 10 ? 8 : 1))
            }
        }'
}

@test "the fits equal glm.nb's" {
    column reference.crs 31 45 38 120 260 75 33 510 90 41 150 62
    column sample.crs 70 190 55 410 520 300 140 1900 160 95 620 130
    chromdom nb-normalize --trim 0 --table pairs --reference reference.crs sample.crs >pairs.tsv
    same "$(column_of value <pairs.tsv | xargs)" "$(values <sample.crs)"
    chromdom nb-normalize --trim 0 --table fit --reference reference.crs sample.crs >fit.tsv
    # MASS::glm.nb(y ~ offset(log(x))), and glm.nb(x ~ offset(log(y))), with epsilon = 1e-12
    near "$(column_of intercept <fit.tsv)" 1.089736635 1e-7
    near "$(column_of theta <fit.tsv)" 8.167531321 1e-5
    near "$(column_of reverse_intercept <fit.tsv)" -0.975761036 1e-7
    near "$(column_of reverse_theta <fit.tsv)" 8.559457890 1e-5
    near "$(column_of factor <fit.tsv)" 2.808776096 1e-6
}

@test "every read twice gives the reference back exactly" {
    counts 1 1 0.3 | tee once.tsv | table once.crs
    awk 'NR > 1 { $1 *= 2 } 1' once.tsv | table twice.crs
    same "$(chromdom nb-normalize -q --reference once.crs twice.crs | chromdom view)" "$(cat once.tsv)"
}

@test "the depth is found through noise and real changes, deeper or shallower" {
    counts 1 1 0.3 | table reference.crs
    counts 2 3 0.3 | table deep.crs
    counts 2 0.25 0.3 | table shallow.crs
    near "$(fitted factor reference.crs deep.crs)" 3 0.15
    near "$(fitted factor reference.crs shallow.crs)" 0.25 0.02
    between "$(fitted factor reference.crs --trim 0 deep.crs)" 3.5 6
    same "$(chromdom nb-normalize -q -t 1 --reference reference.crs deep.crs | cksum)" \
        "$(chromdom nb-normalize -q -t 7 --reference reference.crs deep.crs | cksum)"
}

@test "counts stay whole and keep their sum, zeros and missing values" {
    column reference.crs 1 0 1 0 0 0 5
    column sample.crs 1 1 1 0 1 1 NA
    same "$(fitted factor reference.crs sample.crs)" 2.5
    same "$(chromdom nb-normalize -q --reference reference.crs sample.crs | values)" "0 1 0 0 1 0 NA"
    column means.crs 0.5 0.5 0.5 0 0.5 0.5 1
    same "$(chromdom nb-normalize -q --reference means.crs sample.crs | values)" "0.5 0.5 0.5 0 0.5 0.5 NA"
}

@test "each sample has its own depth, and takes the reference's library size" {
    printf 'chr1\t2000\n' >sizes
    for depth in 1 2 5; do
        awk -v OFS='\t' -v n=$((60 * depth)) 'BEGIN { while (n--) print "chr1", n % 3 * 200, n % 3 * 200 + 50, "r", 60, "+" }' >$depth.bed
        chromdom bin -q --sizes sizes x=$depth.bed -o $depth.crs
    done
    chromdom cat -q A=2.crs B=5.crs -o both.crs
    same "$(fitted factor 1.crs both.crs)" "2 5"
    chromdom nb-normalize -q --reference 1.crs both.crs -o scaled.crs
    same "$(values <scaled.crs)" "$(values <1.crs) $(values <1.crs)"
    same "$(chromdom view --format header scaled.crs | jq -c '[.. | .library_size? // empty]')" "[[60,60]]"

    # The windows of a mark share one fit.
    printf 'chr1\t400\t900\tg\t0\t+\n' >genes.bed
    for depth in 1 5; do chromdom tss-window -q --genes genes.bed --flank 400 --step 200 $depth.crs -o genes$depth.crs; done
    same "$(fitted mark genes1.crs genes5.crs) $(fitted factor genes1.crs genes5.crs)" "x 5"
}

@test "with no reference, samples take the median one's scale, in any order" {
    counts 1 1 0.3 | table a.crs
    counts 2 3 0.3 | table b.crs
    counts 3 0.5 0.3 | table c.crs
    factors() { chromdom cat -q "$@" | chromdom nb-normalize -q --table fit | tail -n +2 | sort | cut -f 3 | xargs; }
    read -r a b c <<<"$(factors a.crs b.crs c.crs)"
    same "$a" 1
    near "$b" 3 0.15
    near "$c" 0.5 0.03
    same "$(factors c.crs b.crs a.crs)" "$a $b $c"
    same "$(factors b.crs a.crs)" "1 $(fitted factor a.crs b.crs)"
    fails 2 "needs --reference" chromdom nb-normalize --table pairs a.crs
}

@test "many samples, of which the first eight lack the mark, come out alike with one library size" {
    for i in {10..29}; do column "$i.crs" $((i < 18 ? 0 : 60 * i)) $((i < 18 ? 0 : 90 * i)); done
    chromdom cat -q ./*.crs | chromdom nb-normalize -q -o scaled
    same "$(values <scaled | xargs -n 2 | uniq -c | xargs)" "8 0 0 12 1380 2070"
    same "$(chromdom view --format header scaled | jq -c '[.. | .library_size? // empty][0] | unique')" "[3450]"
}

@test "what has no scale is refused, but an empty mark passes" {
    column good.crs 4 9
    column zero.crs 0 0
    column negative.crs 1.5 -2
    table other.crs <<<$'y\n1\n2'
    same "$(chromdom nb-normalize -q --reference good.crs zero.crs | values)" "0 0"
    fails 1 "has no scale" chromdom nb-normalize --reference zero.crs good.crs
    fails 1 "before any transform" chromdom nb-normalize --reference good.crs negative.crs
    fails 1 other.crs chromdom nb-normalize --reference other.crs good.crs
    fails 2 "--reference FILE" chromdom nb-normalize good.crs
    fails 2 "from 1 up" chromdom nb-normalize --trim 0.5 --reference good.crs good.crs
    fails 2 "standard input" chromdom nb-normalize --reference - -
}
