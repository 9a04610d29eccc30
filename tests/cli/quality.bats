# The simulator and the scoring behind `make quality`.
load helpers

export PYTHONDONTWRITEBYTECODE=1
QUALITY=$SOURCE/tests/quality
STUDY=$BATS_FILE_TMPDIR/study

simulate() {
    /usr/bin/python3 "$QUALITY/simulate_study.py" --replicates 2 --megabases 1.5 "$@"
}

setup_file() {
    /usr/bin/python3 -c 'import numpy' || skip "numpy is not installed"
    need_program bedtools
    simulate "$STUDY" --towers 6.7 --changed 0.4 --gains 0.1 --lost-mark H3K36me3
}

before_test() {
    ln -s "$STUDY"/* .
}

# level LIBRARY <BED: its reads in a bin of these intervals.
level() {
    cut -f 1-3 | bedtools intersect -c -a - -b "reads/$1.bed.gz" |
        awk '{ reads += $4; bases += $3 - $2 } END { print 200 * reads / bases }'
}

# named VALUE FILE: the intervals with this fourth column.
named() {
    awk -v value="$1" '$4 == value' "$2"
}

usable() {
    bedtools subtract -a - -b truth/no_information.bed
}

# plain STATE CONDITION: its informative stretches that have the usual number of copies.
plain() {
    named "$1" "truth/states_$2.bed" | bedtools intersect -a - -b <(named 1.0 "truth/copies_$2.bedGraph") | usable
}

ratio() {
    awk -v a="$1" -v b="$2" 'BEGIN { print a / b }'
}

# fold LIBRARY STATE: over the background state.
fold() {
    ratio "$(plain "$2" "${1:0:1}" | level "$1")" "$(plain background "${1:0:1}" | level "$1")"
}

@test "the simulated study has ten states, two conditions that differ, and a sample that lacks a mark" {
    same "$(cut -f 4 truth/states_?.bed | sort -u | wc -l)" 10
    same "$(column_of sample <sheet.tsv | uniq -c | xargs)" '6 A1 6 A2 6 B1 5 B2'
    bedtools intersect -wb -a truth/states_A.bed -b truth/states_B.bed | awk '$4 != $8' |
        sort -k1,1 -k2,2n | bedtools merge | diff - <(sort -k1,1 -k2,2n truth/differences.bed)
    between "$(wc -l <truth/differences.bed)" 5 100
    chromdom bin -q --sheet sheet.tsv --sizes genome.sizes --blacklist blacklist.bed -o counts.crs
    between "$(chromdom view --sample A1 counts.crs | column_of H3K9me3 | awk '{ n += $1 } END { print n / NR }')" 0.7 3
}

@test "its reads show each library's efficiency, and the lost mark against its spike-in" {
    local efficiency
    efficiency=$(awk '$1 == "A1" && $2 == "H3K4me3" { print $5 }' truth/libraries.tsv)
    between "$(fold A1_H3K4me3 promoter)" 25 110
    near "$(ratio "$(fold A2_H3K4me3 promoter)" "$(fold A1_H3K4me3 promoter)")" "$(ratio 0.5 "$efficiency")" 0.12
    near "$(fold A1_input promoter)" 1 0.3

    excess_per_spike() {
        awk -v sample="$1" -v high="$(plain transcribed "${1:0:1}" | level "$1_H3K36me3")" \
            -v low="$(plain background "${1:0:1}" | level "$1_H3K36me3")" \
            '$1 == sample && $4 == "H3K36me3" { print (high - low) / $7 }' sheet.tsv
    }
    near "$(ratio "$(excess_per_spike B1)" "$(excess_per_spike A1)")" 0.25 0.1
}

@test "its inputs show the gains, chrX, chrM, gaps, holes and towers" {
    local usual_a usual_b copies
    usual_a=$(plain background A | level A1_input) usual_b=$(plain background B | level B1_input)
    for copies in 2 5; do
        named $copies.0 truth/copies_B.bedGraph | usable >gain.bed
        near "$(ratio "$(level B1_input <gain.bed)" "$(level A1_input <gain.bed)")" \
            "$(ratio "$usual_b" "$(ratio "$usual_a" $copies)")" 0.$((copies + 2))
    done
    near "$(ratio "$(grep ^chrX truth/copies_A.bedGraph | usable | level A1_input)" "$usual_a")" 0.5 0.15
    void() { ratio "$(named "$1" truth/no_information.bed | level A1_input)" "$usual_a"; }
    between "$(void chrM)" 20 80
    between "$(void tower)" 20 200
    between "$(void blacklist)" 10 200
    between "$(void unmappable)" 0 0.3
    between "$(void gap)" 0 0.05
    same "$(wc -l <blacklist.bed) $(named tower truth/no_information.bed | wc -l)" '7 3'
}

@test "the harsh world adds PCR clumps and an input that follows open chromatin; a seed repeats a study" {
    repeated() { zcat "$1" | awk '/^chr[1-5]\t/ { n++; copies += $0 == last; last = $0 } END { print copies / n }'; }
    mkdir harsh && cd harsh
    simulate . --world harsh --replicates 1 --towers 0
    between "$(repeated reads/A1_input.bed.gz)" 0.17 0.23
    between "$(repeated "$STUDY/reads/A1_input.bed.gz")" 0 0.08
    between "$(fold A1_input promoter)" 1.7 3.5
    simulate ../again --world harsh --replicates 1 --towers 0
    diff -r . ../again
}

@test "against the truth, empty places are left out and a missing state is wrong" {
    mkdir -p tiny/truth && cd tiny
    printf 'chr1\t20000\n' >genome.sizes
    printf 'sample\tcondition\ngood\tA\nweak\tA\n' >sheet.tsv
    printf 'chr1\t0\t4000\tgap\n' >truth/no_information.bed
    printf 'chr1\t0\t16000\tbackground\nchr1\t16000\t20000\tpromoter\n' >truth/states_A.bed
    # The weak sample has ten bins in a second background state, and ten of the promoter's missing.
    awk -v OFS='\t' 'BEGIN {
        print "sample", "chrom", "start", "end", "state"
        for (i = 0; i < 100; i++) print "good", "chr1", 200 * i, 200 * i + 200, (i < 20 ? "NA" : i < 80 ? 1 : 2)
        for (i = 0; i < 100; i++) print "weak", "chr1", 200 * i, 200 * i + 200, (i < 20 ? 2 : i < 30 ? 3 : i < 80 ? 1 : i < 90 ? 2 : "NA")
    }' | chromdom import -q -o decoded.crs
    PYTHONPATH=$QUALITY:$SOURCE/tests/bench run -0 /usr/bin/python3 -c '
import pathlib, scores
for name, score in scores.Truth(pathlib.Path()).score("decoded.crs", "weak", "good").items():
    print(name, f"{score.value:.4g}", end=" ")'
    # 10 of 160 are wrong; the F1 are 1, 6/7 and eight times 0; 60 of 80 agree.
    same "$output" 'bins_wrong 0.0625 mean_f1 0.1857 states_found 2 background_states 2 weak_replicate_agrees 0.75 empty_bins_with_a_state 0.5 '
}
