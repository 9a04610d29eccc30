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
