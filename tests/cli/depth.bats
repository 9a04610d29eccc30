#!/usr/bin/env bats
# Samples on a model's scale. The simulated factors are the truth, and --depth none the old way.
load helpers

# table SEED [AWK]: 3,000 simulated genes in three states. AWK may set the `state` of gene i, and
# LATER, from the environment, may then change its scores a and b, or its response y.
table() {
    awk -v seed="$1" '
        function score(high) { return (high ? 1600 : 100) * exp(0.7 * (rand() + rand() + rand() - 1.5)) }
        BEGIN {
            srand(seed); OFS = "\t"; print "chrom", "tss", "H3K4me3", "H3K27me3", "y"
            for (i = 0; i < 3000; i++) {
                state = int(i / 20) % 3; '"${2-}"'
                a = score(state == 1); b = score(state == 2); y = 5 + a / 100 + rand(); '"${LATER-}"'
                print "chr" int(i / 200) + 1, 1000 * i, a, b, y
            }
        }'
}

genes() { table "$@" | chromdom import -q; }
scaled() { LATER="a *= $2; b *= $3" genes "$1" "${4-}"; }
counted() { LATER="a = $1 * int(a / 30); b = $2 * int(b / 30)" genes 1; }
states() { chromdom view --no-header -c state; }
decoded() { chromdom decode -q --model model.json "$@" | states; }
kept() { paste "$1" "$2" | awk '{ n += $1 == $2 } END { print n / NR }'; }
factors() { chromdom view --format header | jq -c '[.columns[] | select(.name | startswith("H3")) | .attributes.size_factor]'; }
fit() { chromdom train -q -k 3 -e 'gaussian:H3*' "$@"; }

before_test() {
    genes 1 >first.crs
    fit --save model.json first.crs | chromdom decode -q -o first.decoded
    states <first.decoded >first.states
}

@test "each mark's own depth changes no state, from a file or a pipe, and the values stay" {
    scaled 1 8 0.25 >deep.crs
    fails 0 'divides H3K4me3 by 8, H3K27me3 by 0.25' chromdom decode --model model.json deep.crs -o deep.decoded
    states <deep.decoded | cmp - first.states
    decoded <deep.crs | cmp - first.states
    decoded <(cat deep.crs) | cmp - first.states
    same "$(chromdom view -c 'H3*' deep.decoded)" "$(chromdom view -c 'H3*' deep.crs)"
    between "$(kept first.states <(decoded --depth none deep.crs))" 0 0.8
    chromdom decode -q deep.decoded | states | cmp - first.states
    between "$(kept first.states <(chromdom decode -q --depth none deep.decoded | states))" 0 0.8
}

@test "lrt, compare, consensus and diff see the scaled values" {
    scaled 1 8 0.25 | chromdom decode -q --model model.json -o deep.decoded
    domains() { chromdom lrt -q "$1" | chromdom view -c significant; }
    same "$(domains deep.decoded)" "$(domains first.decoded)"
    same "$(chromdom compare -q first.decoded deep.decoded | column_of agreement)" 1
    printf '%s\t%s\n' sample condition a A b A c B d B >design.tsv
    for seed in 2 3; do scaled $seed 8 0.25 | chromdom decode -q --model model.json -o $seed.crs; done
    genes 4 | chromdom decode -q --model model.json -o 4.crs
    chromdom cat -q --design design.tsv a=first.decoded b=4.crs c=2.crs d=3.crs -o study.crs
    chromdom consensus study.crs 2>said | chromdom select -q --where sample==B | states >agreed
    between "$(kept agreed first.states)" 0.995 1
    same "$(chromdom diff --contrast A,B study.crs 2>>said | chromdom view --no-header | wc -l)" 0
    exits 1 grep -F 'do not follow' said
}

@test "counts are scaled under poisson and negbin, and so is a plugin from elsewhere" {
    need_program cc
    cc -O2 -shared -fPIC -I"$SOURCE/lib" "$SOURCE/examples/plugin/student-t.c" -o student-t.so -lm
    counted 1 1 >counts.crs
    counted 9 2 >deep.crs
    for family in poisson negbin ./student-t.so; do
        chromdom train -q -k 3 -e "$family:H3*" --save model.json counts.crs | chromdom decode -q --plugin ./student-t.so |
            states >expected
        decoded --plugin ./student-t.so deep.crs | cmp - expected
        between "$(kept expected <(decoded --depth none --plugin ./student-t.so deep.crs))" 0 0.9
    done
}

@test "samples are trained on the shallower one's scale, in any order, and are known again" {
    scaled 1 8 0.25 >deep.crs
    chromdom cat -q a=first.crs b=deep.crs | fit --save model.json -o both.crs
    same "$(factors <both.crs)" '[[1,8],[4,1]]'
    same "$(chromdom cat -q b=deep.crs a=first.crs | fit | factors)" '[[8,1],[1,4]]'
    chromdom decode -q both.crs | states | cmp - <(cat first.states first.states)
    same "$(chromdom select -q --where 'tss<40000' deep.crs | chromdom decode -q --model model.json | factors)" '[[8],null]'
    same "$(chromdom cat -q a=first.crs b=deep.crs | fit --depth none | factors)" '[null,null]'
    same "$(chromdom train -q --init model.json deep.crs | factors)" '[[8],null]'
}

@test "samples that differ in more than depth get the same factors, whichever has the first name" {
    LATER='a = a ^ 1.4 / 3; b = 4 * b ^ 0.8 + 60' genes 2 >other.crs
    chromdom cat -q a=first.crs b=other.crs | fit | factors >forward
    chromdom cat -q b=first.crs a=other.crs | fit | factors >backward
    for mark in 0 1; do near "$(jq ".[$mark] | max" forward)" "$(jq ".[$mark] | max" backward)" 0.005; done
}

@test "the training data, any part of it, and a replicate are left exactly as they are" {
    same "$(jq -c 'del(.landmarks)' model.json)" "$(fit --depth none first.crs | chromdom view --format model | jq -c .)"
    for part in 'tss>=0' chrom==chr2 'H3K4me3>500' 'H3K27me3<80' tss==20000; do
        same "$(chromdom select -q --where "$part" first.crs | chromdom view | chromdom import -q |
            chromdom decode -q --model model.json | factors)" '[null,null]'
    done
    same "$(chromdom cat -q a=first.crs b=<(genes 2) | fit | factors)" '[null,null]'
}

@test "more of one state is no depth, on the same genes or on others" {
    more='if (i % 500 < 300) state = 1'
    genes 2 "$more" | decoded --depth none >expected
    between "$(kept expected first.states)" 0.5 0.7
    scaled 2 3 0.5 "$more" >deep.crs
    chromdom view deep.crs | sed 's/^chr\([0-9]\)/scaffold\1/' | chromdom import -q -o other.crs
    for stream in deep.crs other.crs; do
        between "$(kept expected <(decoded $stream))" 0.995 1
        chromdom decode -q --model model.json $stream | factors >found
        near "$(jq '.[0][0]' found)" 3 0.15
        near "$(jq '.[1][0]' found)" 0.5 0.025
    done
}

@test "a lost mark stops the filter, and both of its commands work" {
    scaled 2 3 3 'if (state == 2) state = 0' >lost.crs
    fails 1 'H3K27me3 is at' chromdom decode --model model.json lost.crs -o out.crs
    [ ! -e out.crs ]
    exits 1 chromdom decode --model model.json lost.crs >/dev/null 2>said
    bash -c "$(sed -n 's/^If it is depth.*run: //p' said) -q" >/dev/null
    bash -c "$(sed -n 's/^If the change is real, run: //p' said) -q" | states >found
    genes 2 'if (state == 2) state = 0' | decoded --depth none >expected
    between "$(kept found expected)" 0.995 1
    chromdom cat -q a=first.crs b=lost.crs -o both.crs
    fails 1 'H3K27me3 of b is at' chromdom train -k 3 -e 'gaussian:H3*' both.crs -o out.crs
}

@test "a sparse mark that is lost stops the filter, and one with a tenth of the reads does not" {
    bins() { # SEED DEPTH FOLD: Poisson counts, with a peak in one stretch of ten
        awk -v seed="$1" -v depth="$2" -v fold="$3" 'BEGIN { srand(seed); OFS = "\t"; print "chrom", "start", "end", "H3K4me3"
            for (i = 0; i < 10000; i++) {
                mean = depth * (i % 200 < 20 ? 0.02 * fold : 0.02)
                for (n = 0; (mean += log(1 - rand())) > 0;) n++
                print "chr1", 200 * i, 200 * i + 200, n } }' | chromdom import -q
    }
    bins 1 1 200 | chromdom train -q -k 2 -e poisson --save model.json >/dev/null
    fails 1 'depth cannot be told' chromdom decode --model model.json <(bins 2 1 1) -o out.crs
    fails 0 'divides H3K4me3 by 0.' chromdom decode --model model.json <(bins 2 0.1 200) -o out.crs
}

@test "a small part of a deeper sample stops, and so does a change in half of the genes" {
    scaled 2 3 3 | chromdom select -q --where chrom==chr1 -o part.crs
    fails 1 'too small a part' chromdom decode --model model.json part.crs -o out.crs
    between "$(kept <(head -200 first.states) <(decoded --depth fit part.crs))" 0.99 1
    LATER='if (i % 2) b *= 3' genes 1 >half.crs
    fails 1 'many of its records are as they were' chromdom decode --model model.json half.crs -o out.crs
    scaled 2 3 3 | chromdom select -q --where 'tss<2000' -o few.crs
    fails 0 'too few to measure' chromdom decode --model model.json few.crs -o out.crs
}

@test "behind a logarithm the amount is scaled, and unmarked logarithms are never multiplied" {
    scaled 1 8 0.25 >deep.crs
    for function in --log --log1p --sqrt --asinh; do
        chromdom scale -q $function -c 'H3*' first.crs | fit --save model.json | chromdom decode -q | states >expected
        chromdom scale -q $function -c 'H3*' deep.crs | decoded | cmp - expected
    done
    LATER='a = log(a); b = log(b)' genes 1 | fit --save model.json >/dev/null
    LATER='a = log(3 * a); b = log(b)' genes 1 >logs.crs
    fails 1 'may be logarithms' chromdom decode --model model.json logs.crs -o out.crs
}

@test "scores, shares, and tables that are not of sequencing get no landmarks" {
    has_landmarks() { chromdom train -q -k 2 "$@" | chromdom view --format model | jq 'has("landmarks")'; }
    same "$(chromdom quantile-normalize -q first.crs | has_landmarks)" false
    same "$(chromdom scale -q --z first.crs | has_landmarks)" false
    same "$(LATER='a /= 90000; b /= 90000' genes 1 | has_landmarks -e 'gaussian:H3*')" false
    table 1 | cut -f 3,4 | sed '1s/.*/rain\twind/' | chromdom import -q -o weather.crs
    same "$(has_landmarks weather.crs)" false
    same "$(has_landmarks --depth fit weather.crs)" true
}

@test "predict, regress and simulate put the predictors on the model's scale, and not the response" {
    chromdom train -q -k 1 -e 'regression:y~H3*' --save model.json first.crs >/dev/null
    LATER='a *= 8; b *= 0.25; y *= 2' genes 1 >deep.crs
    apart() { paste "$@" | awk '{ sum += ($1 - $2) ^ 2 } END { print sqrt(sum / NR) }'; }
    predicted() { chromdom predict -q --model model.json "$@" | column_of predicted; }
    near "$(apart <(predicted first.crs) <(predicted deep.crs))" 0 0.001
    between "$(apart <(predicted first.crs) <(predicted --depth none deep.crs))" 10 100
    drawn() { chromdom simulate -q --model model.json "$1" | chromdom view --no-header -c y; }
    near "$(apart <(drawn first.crs) <(drawn deep.crs))" 0 0.001
    slope() { chromdom regress -q --table coefficients "$@" | grep -E '^term|estimate|H3K4me3' | column_of estimate | tail -1; }
    near "$(scaled 1 8 0.25 | slope --model model.json)" 0.01 0.0002
    near "$(chromdom cat -q a=first.crs b=<(scaled 1 8 8) | chromdom train -q -k 1 -e 'regression:y~H3*' | slope)" 0.01 0.0002
    same "$(jq -c '[.landmarks.marks[].name]' model.json)" '["H3K4me3","H3K27me3"]'
}

@test "spike-ins, and nb-normalize, have the last word" {
    for depth in 1 2; do
        awk -v depth=$depth 'BEGIN { srand(1); OFS = "\t"
            for (i = 0; i < 5000 * depth; i++) { at = int(rand() * (i % 2 ? 40000 : 8000)); print "chr1", at, at + 50, ".", 0, "+" } }' >$depth.bed
    done
    printf '%s\t%s\t%s\t%s\n' sample mark file spike_in a H3K4me3 1.bed 100 b H3K4me3 2.bed 600 >sheet.tsv
    same "$(chromdom bin -q --sheet sheet.tsv | chromdom train -q -k 2 -e poisson | factors)" '[[1,6]]'
    scaled 1 8 8 >deep.crs
    same "$(chromdom nb-normalize -q -c 'H3*' --reference deep.crs first.crs | chromdom decode -q --model model.json | factors)" '[null,null]'
    same "$(chromdom cat -q a=deep.crs b=deep.crs | chromdom nb-normalize -q -c 'H3*' | chromdom decode -q --model model.json |
        factors)" '[[8,8],[8,8]]'
}

@test "a model with no landmarks, or damaged ones, decodes as before, and can be given some" {
    scaled 1 8 0.25 >deep.crs
    decoded --depth none deep.crs >as-given
    for edit in 'del(.landmarks)' '.landmarks.marks[0].amounts = "AAAA"' '.landmarks.span = 0' '.landmarks.samples[0].checks = 1'; do
        jq "$edit" model.json >old.json
        fails 0 'the model has no landmarks' chromdom decode --model old.json deep.crs -o out.crs
        states <out.crs | cmp - as-given
    done
    fails 1 'no landmarks to measure' chromdom decode --depth fit --model old.json deep.crs -o out.crs
    chromdom train -q --init old.json --max-iter 0 --depth fit --save new.json first.crs -o /dev/null
    same "$(jq -c '[.emissions, .landmarks]' new.json)" "$(jq -c '[.emissions, .landmarks]' model.json)"
}

@test "real genes and real bins: depth changes no state, and two cell types or animals do not stop" {
    slow_test
    need_data
    for cell in H1 GM12878; do
        gzip -dc "$DATA/human_3cells/genes.hg19.tsv.gz" | cut -f "1-4,$([ $cell = H1 ] && echo 6-9 || echo 10-13)" |
            sed "1s/${cell}_//g" | chromdom import -q -o $cell.crs
    done
    chromdom train -q -k 3 --save model.json H1.crs >/dev/null
    for cell in H1 GM12878; do
        between "$(kept <(decoded $cell.crs) <(chromdom scale -q --multiply 2 $cell.crs | decoded))" 0.995 1
    done
    chromdom import -q "$DATA/rat_liver_4marks/two_animals.tsv.gz" | chromdom train -q -k 4 -e poisson --save model.json >/dev/null
    animal() { gzip -dc "$DATA/rat_liver_4marks/two_animals.tsv.gz" |
        awk -v OFS='\t' -v by="$1" 'NR > 1 { for (c = 5; c <= 8; c++) $c *= by } NR == 1 || $1 == "bio2"' | chromdom import -q; }
    between "$(kept <(animal 1 | decoded) <(animal 3 | decoded))" 0.99 1
}
