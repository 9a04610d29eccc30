#!/usr/bin/env bats
load helpers
load helpers_rows

# model PLUGIN PARAMETER MARKS VALUES [MORE]: writes model.json, and in.crs with one record for it.
model() {
    jq -n --arg plugin "$1" --arg name "$2" --arg marks "$3" --argjson values "$4" --argjson more "${5:-null}" '
        ($values | length) as $k | [range($k) | 1 / $k] as $even |
        {format: 1, states: $k, initial: $even, transition: [range($k) | $even], emissions:
            [{plugin: $plugin, columns: ($marks | split(" ")), parameters: {($name): $values}}]} + $more' >model.json
    stream in.crs "$PLACE_TITLES $3" "$PLACE $(tr ' ' '\n' <<<"$3" | sed 's/.*/1/' | paste -sd' ')"
}

genes() {
    PLACE_TITLES='chrom start end name strand' PLACE='chr1 0 200 Abc +' model poisson rate "$@"
}

bins() {
    PLACE_TITLES='chrom start end' PLACE='chr1 0 200' model "$@"
}

three_genes() {
    genes 'H3K4me3 H3K27me3' '[[1, 2], [30, 20], [70, 4]]' "$@"
}

# noted KEY [OPTION...]
noted() {
    chromdom decode -q --model model.json "${@:2}" in.crs | chromdom view --format model | jq -r ".$1 | join(\" \")"
}

@test "labels: genes are active, non-active or null, in any letter case and with any suffix" {
    genes 'h3k4me3_rep1 H3K27ME3' '[[1, 2], [30, 20], [70, 4]]'
    same "$(noted labels)" 'null non-active active'
    genes 'H3K4me3 H3K27me3' '[[70, 4], [1, 2]]'
    same "$(noted labels)" 'active non-active'
    genes H3K27me3 '[[20], [2]]'
    same "$(noted labels)" 'non-active active'
}

@test "labels: a rare state of outliers does not dwarf the others" {
    genes 'H3K4me3 H3K27me3' '[[1, 2], [30, 20], [70, 4], [9000, 9000]]' '{"occupancy": [0.3, 0.3, 0.399, 0.001]}'
    [[ $(noted labels) = 'null non-active-1 active non-active-2' ]]
}

@test "labels: unknown marks, and one state, get neutral labels" {
    genes 'a b' '[[1, 2], [30, 20]]'
    same "$(noted labels)" 'state-1 state-2'
    genes H3K4me3 '[[5]]'
    same "$(noted labels)" state-1
}

@test "labels: bins get the customary names and colours" {
    bins bernoulli probability 'H3K4me3 H3K4me1 H3K27ac H3K36me3 H3K27me3 H3K9me3 CTCF' '[
        [0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01], [0.9, 0.1, 0.9, 0.01, 0.01, 0.01, 0.01],
        [0.6, 0.9, 0.8, 0.01, 0.01, 0.01, 0.01], [0.01, 0.9, 0.8, 0.01, 0.01, 0.01, 0.01],
        [0.01, 0.7, 0.01, 0.01, 0.01, 0.01, 0.01], [0.01, 0.8, 0.5, 0.7, 0.01, 0.01, 0.01],
        [0.01, 0.01, 0.01, 0.8, 0.01, 0.01, 0.01], [0.01, 0.01, 0.01, 0.25, 0.01, 0.01, 0.01],
        [0.7, 0.3, 0.01, 0.01, 0.7, 0.01, 0.01], [0.01, 0.7, 0.01, 0.01, 0.7, 0.01, 0.01],
        [0.01, 0.01, 0.01, 0.01, 0.6, 0.01, 0.01], [0.01, 0.01, 0.01, 0.01, 0.01, 0.5, 0.01],
        [0.01, 0.01, 0.01, 0.6, 0.01, 0.5, 0.01], [0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.9],
        [0.8, 0.8, 0.8, 0.8, 0.8, 0.8, 0.8]]'
    same "$(noted labels)" "quiescent promoter promoter-flank enhancer weak-enhancer genic-enhancer \
transcribed weak-transcribed bivalent bivalent-enhancer polycomb heterochromatin znf-repeats insulator artifact"
    same "$(noted colors | cut -d' ' -f 1,2,7,11)" '#ffffff #ff0000 #008000 #808080'
}

@test "labels: a mark with no state of its own names none" {
    bins poisson rate 'H3K4me3 H3K9me3' '[[0.5, 1.3], [20, 1.0], [18, 1.1]]' '{"occupancy": [0.9, 0.05, 0.05]}'
    same "$(noted labels)" 'quiescent promoter-1 promoter-2'
    same "$(noted colors)" '#ffffff #ff0000 #ff0000'
}

# States as the literature describes them: a name, a share of the genome, and each mark's fold.
SIX='H3K4me3 H3K27ac H3K4me1 H3K36me3 H3K27me3 H3K9me3'
TEXTBOOK='[
    ["quiescent",         0.55,  [1,  1,  1,  1,   1, 1]],
    ["promoter",          0.01,  [80, 30, 3,  1,   1, 1]],
    ["promoter-flank",    0.005, [20, 10, 12, 1,   1, 1]],
    ["enhancer",          0.01,  [3,  20, 12, 1,   1, 1]],
    ["weak-enhancer",     0.03,  [1,  1,  6,  1,   1, 1]],
    ["genic-enhancer",    0.005, [1,  6,  9,  6,   1, 1]],
    ["transcribed",       0.08,  [1,  1,  1,  7,   1, 1]],
    ["weak-transcribed",  0.1,   [1,  1,  1,  2.5, 1, 1]],
    ["bivalent",          0.003, [15, 1,  4,  1,   9, 1]],
    ["bivalent-enhancer", 0.002, [1,  1,  8,  1,   8, 1]],
    ["polycomb",          0.1,   [1,  1,  1,  1,   3, 1]],
    ["heterochromatin",   0.1,   [1,  1,  1,  1,   1, 2]],
    ["znf-repeats",       0.005, [1,  1,  1,  6,   1, 5]]]'

kinds() {
    noted labels | sed -E 's/-[0-9]+( |$)/\1/g'
}

# named_as MARKS STATES [PLUGIN PARAMETER]: the STATES, laid out as in TEXTBOOK, get their names.
named_as() {
    local more
    more=$(jq -c '{occupancy: (map(.[1]) | add as $sum | map(. / $sum))}' <<<"$2")
    bins "${3:-poisson}" "${4:-rate}" "$1" "$(jq -c 'map(.[2])' <<<"$2")" "$more"
    jq '.emissions[0].parameters |= if .mean then .variance = (.mean | map(map(1))) else . end' model.json >whole.json
    mv whole.json model.json
    same "$(kinds)" "$(jq -r 'map(.[0]) | join(" ")' <<<"$2")"
}

textbook() {
    jq -c "$1" <<<"$TEXTBOOK"
}

@test "labels: folds name the states at any depth, in any order, and however they are split" {
    named_as "$SIX" "$TEXTBOOK"
    named_as "$SIX" "$(textbook 'reverse | .[][2] |= [.[0] / 50, .[1] * 40, .[2], .[3] / 9, .[4] * 7, .[5] / 3]')"
    named_as 'a_H3K9me3 k27me3 E003-H3K36me3 h3k4me1.rep1 K562_H3K27ac H3k04me3' "$(textbook '.[][2] |= reverse')"
    named_as "$SIX" "$(textbook 'map(.[1] /= 2 | (.[2] |= map(. * 1.05)), (.[2] |= map(. * 0.95)))')"
}

@test "labels: fold-change tracks get the same names, also after a function of scale" {
    named_as "$SIX" "$TEXTBOOK" gaussian mean
    local expected function
    expected=$(kinds)
    mv in.crs plain.crs
    mv model.json plain.json
    for function in asinh sqrt log2; do
        chromdom scale -q "--$function" plain.crs -o in.crs
        jq ".emissions[0].parameters.mean[][] |= $function" plain.json >model.json
        same "$(kinds)" "$expected"
    done
}

@test "labels: z-scores count from the background, which is below 0" {
    named_as 'H3K4me3 H3K27me3' '[["quiescent", 0.5, [-0.15, -0.4]], ["quiescent", 0.38, [-0.1, -0.1]],
        ["polycomb", 0.1, [-0.1, 2.2]], ["promoter", 0.015, [6, -0.3]], ["bivalent", 0.005, [3, 4]]]' gaussian mean
}

@test "labels: gaps, levels of background, extra copies and towers are no chromatin" {
    named_as "$SIX" "$(textbook '. + [["no-data", 0.35, [0.01, 0.01, 0.01, 0.01, 0.01, 0.01]]]')"
    named_as "$SIX" "$(textbook '. + ([[0.1, 0.3], [0.1, 1.3], [0.03, 2.6]] |
        map(["quiescent", .[0], [.[1, 1, 1, 1, 1, 1]]]))')"
    named_as "$SIX" "$(textbook '. + [["artifact", 0.03, [6, 5, 5, 8, 6, 5]],
        ["artifact", 0.001, [900, 300, 500, 200, 700, 2000]]]')"
    named_as 'H3K4me3 H3K36me3 H3K9me3' '[["quiescent", 0.8, [1, 1, 1]], ["promoter", 0.02, [60, 1, 1]],
        ["transcribed", 0.17, [1, 5, 1]], ["artifact", 0.01, [15, 20, 25]]]'
    named_as 'H3K4me3 H3K9me3 Input' '[["quiescent", 0.8, [1, 1, 1]], ["promoter", 0.02, [60, 2, 2]],
        ["heterochromatin", 0.1, [1, 3, 1]], ["quiescent", 0.07, [2.5, 2.5, 2.5]], ["artifact", 0.01, [8, 30, 20]]]'
}

@test "labels: a bivalent promoter is no tower, though it has every mark of the model" {
    named_as 'H3K4me3 H3K4me1 H3K27me3' '[["quiescent", 0.9, [1, 1, 1]], ["promoter", 0.02, [50, 2, 1]],
        ["enhancer", 0.03, [1, 9, 1]], ["polycomb", 0.045, [1, 1, 6]], ["bivalent", 0.005, [20, 9, 12]]]'
}

@test "labels: in sparse data, many times next to nothing is still the background" {
    named_as 'H3K4me3 H3K27ac H3K27me3' '[["quiescent", 0.55, [0.001, 0.02, 0.01]],
        ["quiescent", 0.37, [0.01, 0.1, 0.15]], ["polycomb", 0.05, [0.03, 0.1, 3]],
        ["enhancer", 0.02, [0.2, 4, 0.02]], ["promoter", 0.007, [30, 8, 0.1]], ["bivalent", 0.003, [15, 0.9, 20]]]'
}

@test "labels: where the marks support no name, the label lists them" {
    named_as 'H3K4me3 H3K27ac H3K27me3 H4K20me1' '[["quiescent", 0.8, [1, 1, 1, 1]], ["promoter", 0.01, [80, 20, 1, 1]],
        ["weak-H3K4me3", 0.02, [3, 1, 1, 1]], ["H4K20me1", 0.1, [1, 1, 1, 9]], ["H3K27me3+H3K27ac", 0.02, [1, 18, 6, 1]]]'
    named_as 'H3K27ac H3K27me3' '[["quiescent", 0.9, [1, 1]], ["H3K27ac", 0.02, [20, 1]], ["polycomb", 0.08, [1, 4]]]'
    named_as 'H3K4me3 H3K36me3' '[["quiescent", 0.8, [1, 1]], ["transcribed", 0.17, [1, 9]],
        ["promoter", 0.01, [500, 1]], ["weak-H3K36me3+H3K4me3", 0.02, [35, 2.5]]]'
}

@test "labels: a mark that is seldom called makes no state bivalent" {
    named_as 'H3K4me3 H3K27me3' '[["quiescent", 0.85, [0.001, 0.004]], ["weak-polycomb", 0.13, [0.001, 0.13]],
        ["promoter", 0.01, [0.95, 0.01]], ["promoter", 0.01, [0.6, 0.15]]]' bernoulli probability
}

@test "labels: without occupancy, the chain's long run says which state is the background" {
    bins poisson rate 'H3K4me3 H3K27me3' '[[1, 1], [1, 3], [40, 1]]' \
        '{"transition": [[0.9999, 0.00005, 0.00005], [0.001, 0.999, 0], [0.01, 0, 0.99]]}'
    same "$(kinds)" 'quiescent polycomb promoter'
    bins poisson rate 'H3K4me3 H3K27me3' '[[1, 1], [1, 3], [40, 1]]' \
        '{"transition": [[0.999, 0.001, 0], [0.00005, 0.9999, 0.00005], [0, 0.01, 0.99]]}'
    same "$(kinds)" 'quiescent quiescent promoter'
}

@test "labels: in random models, a name's marks are above the genome's mean" {
    local seed
    for seed in 1 2 3; do
        awk -v seed="$seed" 'BEGIN { srand(seed); for (k = 0; k < 150; k++) {
            printf "[%g", k ? rand() : 100
            for (m = 0; m < 6; m++) printf ",%g", (0.5 + rand()) * (k && rand() < 0.3 ? exp(3 * rand()) : 1)
            print "]" } }' | jq -s . >random.json
        bins poisson rate "$SIX" "$(jq -c 'map(.[1:])' random.json)" \
            "$(jq -c 'map(.[0]) | add as $sum | {occupancy: map(. / $sum)}' random.json)"
        jq -e --arg kinds "$(kinds)" '
            {promoter: [1], bivalent: [1, 5], "bivalent-enhancer": [3, 5], transcribed: [4], "genic-enhancer": [4],
             polycomb: [5], "weak-polycomb": [5], heterochromatin: [6], "znf-repeats": [4, 6]} as $needs |
            [., ($kinds | split(" "))] | transpose | map(select(.[1] != "artifact")) |
            (map(.[0][0]) | add) as $sum | (map(.[0] | .[0] as $share | map(. * $share / $sum)) | transpose | map(add)) as $mean |
            .[0][1] == "quiescent" and
                ([.[] | .[0] as $state | ($needs[.[1]] // [])[] | $state[.] > $mean[.]] | length > 30 and all)' random.json
    done
}

@test "labels: a little more H3K27me3 does not silence genes, and much more does" {
    genes 'K562_H3K4me3 K562_H3K27me3' '[[2, 45], [400, 25], [450, 50]]'
    same "$(kinds)" 'non-active active active'
    genes 'K562_H3K4me3 K562_H3K27me3' '[[2, 45], [400, 25], [450, 300]]'
    same "$(kinds)" 'null active non-active'
}

@test "labels: a condition is a state's place between the lowest and the highest, and finds a mark inside a name" {
    bins poisson rate 'K562_H3K4me3 H3K4me1' '[[1, 1], [40, 1], [60, 1], [101, 9]]'
    printf '%s\n' 'top K562>0.6' 'upper H3K4me3>0.58' 'lower H3K4me3>0.38' >rules.txt
    same "$(noted labels --labels rules.txt)" 'quiescent lower upper top'
}

@test "labels: a model keeps its own, and --labels wins" {
    three_genes '{"labels": ["a", "b", "active"], "colors": ["#010203", "#040506", "#d55e00"]}'
    same "$(noted labels)" 'a b active'
    same "$(noted labels --labels 'off, ,promoter')" 'off b promoter'
    same "$(noted colors --labels 'off, ,promoter')" '#010203 #040506 #ff0000'
    three_genes '{"labels": ["a"]}'
    fails 1 'labels' chromdom decode --model model.json in.crs
    three_genes '{"labels": {"1": "a", "2": "b", "3": "c"}}'
    fails 1 '"labels" must be a list' chromdom decode --model model.json in.crs
}

@test "labels: a file of states reads the same however it was saved" {
    three_genes
    printf '1\tvery quiet\t#0000ff\n3\ton\n' >tabs.txt
    printf '\xef\xbb\xbfState,Label,Colour\r\n"E1","very quiet","0,0,255"\r\n,,\r\n3,on,\r\n' >commas.txt
    printf '# mine\n1;very quiet;#0000FF\n3 on\n' >mixed.txt
    for file in tabs.txt commas.txt mixed.txt; do
        same "$(noted labels --labels "$file")" 'very quiet non-active on'
        same "$(noted colors --labels "$file" | cut -d' ' -f 1)" '#0000ff'
    done
}

@test "labels: a label may be in any script" {
    three_genes
    echo '1 Å' >labels.txt
    same "$(noted labels --labels labels.txt)" 'Å non-active active'
}

@test "labels: the first rule that holds wins, and a state's own line beats it" {
    three_genes
    printf '%s\n' 'poised #332288 H3K27me3>=1 H3K4me3 < 0.9' 'marked H3K27me3|H3K4me3>0.5' 'rest H3K4me3<=1' '1 mine' >rules.txt
    same "$(noted labels --labels rules.txt)" 'mine poised marked'
    same "$(noted colors --labels rules.txt | cut -d' ' -f 2)" '#332288'
}

@test "labels: mistakes are named" {
    three_genes
    fails 2 'neither a file nor a list of 3' chromdom decode --model model.json --labels a,b in.crs
    while IFS=: read -r line message; do
        printf '2 fine\n%s\n' "$line" >bad.txt
        fails 1 "line 2: $message" chromdom decode --model model.json --labels bad.txt in.crs
    done <<'END'
4 extra:the model has states 1 to 3
2 again:state 2 has a label already
1 red #f00:'#f00' is no colour
high H3K4me3>5:levels run from 0 to 1
nonsense:expected
1 #ff0000:expected
#N/A lost:expected
END
    : >empty.txt
    fails 1 'is empty' chromdom decode --model model.json --labels empty.txt in.crs
    echo 'high H3K4m3>0.5' >typo.txt
    fails 0 'no column of the model starts with H3K4m3' chromdom decode --model model.json --labels typo.txt in.crs
}

@test "labels: on the mouse table, Hox genes are non-active and olfactory receptors null" {
    need_data
    chromdom import -q "$DATA/mesc_7marks/genes.mm9.tsv.gz" |
        chromdom train -q -k 3 -e gaussian:H3K4me2,H3K4me3,H3K27me3,H3K9me3,H3K36me3 |
        chromdom decode -q | chromdom view -c symbol,label >out.tsv
    same "$(grep -c $'^Hox.*\tnon-active' out.tsv)" 36
    same "$(grep -c $'^Olfr.*\tnull' out.tsv)" 829
}

# Our labels and Roadmap's names, by class. ZNF/Rpts counts with Het, since in the 18-state model it
# has H3K36me3 in under a tenth of its bins. TxFlnk has H3K4me3 in nine tenths, and counts as a flank.
CLASSES='
promoter: promoter promoter-flank weak-promoter TssA TssAFlnk TssFlnk TssFlnkU TssFlnkD TxFlnk
transcribed: transcribed weak-transcribed Tx TxWk
genic-enhancer: genic-enhancer EnhG EnhG1 EnhG2
enhancer: enhancer weak-enhancer Enh EnhA1 EnhA2 EnhWk
heterochromatin: heterochromatin znf-repeats Het ZNF/Rpts
bivalent: bivalent bivalent-enhancer TssBiv BivFlnk EnhBiv
polycomb: polycomb weak-polycomb ReprPC ReprPCWk
quiescent: quiescent Quies'

classes() {
    awk 'NR == FNR { for (i = 2; i <= NF; i++) class[$i] = $1; next }
         { for (i = 1; i <= NF; i++) printf "%s ", ($i in class) ? class[$i] : $i }' <(echo "$CLASSES") -
}

@test "labels: every state of Roadmap's two models is in the class of its published name" {
    need_data
    local models=$DATA/roadmap_published/models states
    stream in.crs "chrom start end $SIX" 'chr1 0 200 0 0 0 0 0 0'
    for states in 15 18; do
        cp "$models/model_${states}_"*.txt model.json
        same "$(kinds | classes)" "$(tail -n +2 "$models/roadmap_${states}_labels.tsv" | cut -f 3 | classes)"
    done
}

# fitted OPTION... <STREAM: writes states.json, with each state's label, its means, and those as a
# multiple of the genome's.
fitted() {
    chromdom train -q --restarts 1 --max-iter 30 --tolerance 0 "$@" | chromdom view --format model |
        jq '. as $m | [range(.states) as $k | {label: ($m.labels[$k] | sub("-[0-9]+$"; "")),
            mean: ($m.means | map_values(.[$k])),
            fold: ($m.means | map_values(.[$k] / ([., $m.occupancy] | transpose | map(.[0] * .[1]) | add)))}]' >states.json
}

most() {
    jq -r --arg mark "$1" 'max_by(.mean[$mark])["label"]' states.json
}

@test "labels: on real reads, heterochromatin has more H3K9me3 than the genome" {
    need_data
    local reads=$DATA/reads_epicseg_chr21
    chromdom bin -q --regions "$reads/contigs.bed" "$reads"/*.bam | fitted -k 8 -e negbin
    same "$(most H3K4me3) $(most H3K36me3) $(most H3K9me3)" 'promoter transcribed heterochromatin'
    jq -e 'map(select(.["label"] == "heterochromatin").fold.H3K9me3) | min > 1' states.json
}

@test "labels: on real counts, the main H3K36me3 state is transcribed" {
    need_data
    chromdom import -q "$DATA/roadmap_counts_pilot/counts.200bp.tsv.gz" | fitted -k 10 -e negbin
    same "$(most H3K4me3) $(most H3K36me3)" 'promoter transcribed'
    jq -e 'map(select(.["label"] == "polycomb").fold.H3K27me3) | min > 1' states.json
}

@test "labels: on real CUT&Tag, no quiescent state has twice the genome's mean of a mark" {
    need_data
    chromdom import -q "$DATA/cuttag_3x2x3/counts.200bp.tsv.gz" | fitted -k 6 -e negbin
    jq -e 'map(select(.["label"] == "quiescent").fold[]) | length > 0 and max < 2' states.json
    jq -e 'any(.["label"] == "polycomb")' states.json
}

@test "labels: the genes with most H3K4me3 in K562 are active" {
    need_data
    chromdom import -q "$DATA/human_3cells/genes.hg19.tsv.gz" | fitted -k 3 -e 'gaussian:K562_H*'
    same "$(most K562_H3K4me3) $(most K562_H3K27me3)" 'active active'
}
