#!/usr/bin/env bats
# qc: its measures against samtools, NumPy and planted values, and its flags on spoiled studies.
load helpers

# A simulated study of three against three, with no weak sample, as reads and as a table of counts.
setup_file() {
    /usr/bin/python3 -c 'import numpy' 2>/dev/null || return 0
    export STUDY=$BATS_FILE_TMPDIR
    cd "$STUDY" || return
    /usr/bin/python3 "$SOURCE/tests/quality/simulate_study.py" . --megabases 6 --weak-efficiency 1 --lacking none
    chromdom bin -q --sheet sheet.tsv --sizes genome.sizes --width 1000 -o study.crs
    chromdom view study.crs >counts.tsv
}

before_test() {
    [ -n "${STUDY:-}" ] || skip "numpy is not installed"
    cp "$STUDY/counts.tsv" base.tsv
}

# spoiled PYTHON: base.tsv as a stream with no design, after that code has changed c[sample, mark].
spoiled() {
    /usr/bin/python3 - base.tsv "$1" <<'END' | chromdom import -q
import sys
import numpy as np

titles, *rows = (line.split() for line in open(sys.argv[1]))
marks, rng = titles[4:], np.random.default_rng(1)
places = [row[1:4] for row in rows if row[0] == "A1"]
values = np.array([row[4:] for row in rows], int).reshape(-1, len(places), len(marks))
c = {(rows[s * len(places)][0], mark): values[s, :, m]
     for s in range(len(values)) for m, mark in enumerate(marks)}

def swap(first, second):
    c[first], c[second] = c[second], c[first]

def dilute(key, share):
    mappable = sum(c.values()) > 0
    c[key] = rng.binomial(c[key], 1 - share) + rng.poisson(share * c[key].mean() * mappable)

def keep(*samples):
    for key in [key for key in c if key[0] not in samples]:
        del c[key]

exec(sys.argv[2])
print(*titles, sep="\t")
for sample in dict.fromkeys(sample for sample, _ in c):
    columns = [map(str, c[sample, mark].tolist()) if (sample, mark) in c else ["NA"] * len(places)
               for mark in marks]
    print("\n".join("\t".join([sample, *place, *row]) for place, *row in zip(places, *columns)))
END
}

# design SAMPLE=CONDITION...; a name alone has its first letter for a condition.
design() {
    printf 'sample\tcondition\n'
    for name; do
        [[ $name = *=* ]] || name=$name=${name:0:1}
        printf '%s\t%s\n' "${name%=*}" "${name#*=}"
    done
}

# flagged <TABLE: the sample, mark and flag of each library that has one.
flagged() { awk -F'\t' 'NR > 1 && $NF != "NA" { print $1, $2, $NF }'; }

# flags_after PYTHON [SAMPLE...]: those of the spoiled study.
flags_after() {
    local code=$1
    shift
    (($#)) || set -- A1 A2 A3 B1 B2 B3
    design "$@" >design.tsv
    spoiled "$code" | chromdom qc -q --design design.tsv | tee qc.tsv | flagged
}

# measure SAMPLE MARK COLUMN, from qc.tsv.
measure() { awk -v sample="$1" -v mark="$2" 'NR == 1 || ($1 == sample && $2 == mark)' qc.tsv | column_of "$3"; }

# like TEXT PATTERN
# shellcheck disable=SC2053 # the second is a pattern
like() { [[ $1 = $2 ]] || { printf '%s\nis not like\n%s\n' "$1" "$2"; return 1; }; }

# planted SAMPLE=FOLD...: Poisson counts in 10,000 bins of 1 kb. One bin in 20 has a peak of that fold.
planted() {
    /usr/bin/python3 - "$@" <<'END'
import sys
import numpy as np

rng = np.random.default_rng(1)
peaks = rng.permutation(10000) < 500
print("sample\tchrom\tstart\tend\tH3K4me3\tinput")
for sample, fold in (word.split("=") for word in sys.argv[1:]):
    counts = rng.poisson([np.where(peaks, 8 * float(fold), 8), np.full(len(peaks), 8)])
    for i, (chip, control) in enumerate(counts.T):
        print(sample, "chr1", i * 1000, i * 1000 + 1000, chip, control, sep="\t")
END
}

@test "qc: fragments, duplicates and their length are those that samtools finds" {
    need_program samtools
    awk -v OFS='\t' 'BEGIN {
        srand(1)
        print "@SQ", "SN:chr1", "LN:300000"
        for (i = 0; i < 2001; i++) {
            if (!i || rand() > 0.25) { start = 1 + int(rand() * 299000); size = 120 + int(rand() * 100) }
            print "r" i, 99, "chr1", start, 60, "36M", "=", start + size - 36, size, "*", "*"
            print "r" i, 147, "chr1", start + size - 36, 60, "36M", "=", start, -size, "*", "*"
        }
    }' | samtools fixmate -m - - | samtools sort -o plain.bam
    samtools markdup plain.bam marked.bam
    chromdom bin -q plain.bam marked.bam | chromdom qc -q >qc.tsv
    same "$(measure NA plain fragments)" "$(samtools view -c -f 64 plain.bam)"
    same "$(measure NA marked fragments)" "$(samtools view -c -f 64 -F 1024 marked.bam)"
    share=$(samtools view -c -f 1088 marked.bam | awk '{ print $1 / 2001 }')
    between "$share" 0.2 0.3
    near "$(measure NA plain duplicates)" "$share" 0.0001
    near "$(measure NA marked duplicates)" "$share" 0.0001
    same "$(measure NA plain fragment_length)" "$(samtools view -f 64 plain.bam | cut -f 9 | sort -n | sed -n 1001p)"
}

@test "qc: enrichment, strength and the shares are the planted ones" {
    design A1 A2 A3 >design.tsv
    planted A1=21 A2=21 A3=16 | tee counts.tsv | chromdom import -q | chromdom qc -q --design design.tsv >qc.tsv
    same "$(measure A3 H3K4me3 fragments)" "$(awk '$1 == "A3" { sum += $5 } END { print sum }' counts.tsv)"
    near "$(measure A1 H3K4me3 enrichment)" 21 0.5
    near "$(measure A3 H3K4me3 enrichment)" 16 0.4
    near "$(measure A3 H3K4me3 strength)" 0.75 0.02
    near "$(measure A1 H3K4me3 enriched_bins)" 0.05 0.002
    near "$(measure A1 H3K4me3 share_in_enriched)" 0.525 0.005 # 21 x 0.05 / (21 x 0.05 + 0.95)
    near "$(measure A1 input enrichment)" 1 0.05
    near "$(measure A1 input share_in_enriched)" 0.05 0.004
    same "$(flagged <qc.tsv)" ""
}

@test "qc: correlations, agreement and principal components are NumPy's" {
    design A1 A2 A3 B1 >design.tsv
    planted A1=20 A2=6 A3=12 B1=3 | tee counts.tsv | chromdom import -q -o counts.crs
    for table in libraries correlations components; do
        chromdom qc -q --design design.tsv --table $table counts.crs -o $table.tsv
    done
    /usr/bin/python3 - <<'END'
import numpy as np

def rows(name):
    return [line.split("\t") for line in open(name + ".tsv")][1:]

names = [(sample, mark) for sample in ("A1", "A2", "A3", "B1") for mark in ("H3K4me3", "input")]
counts = np.loadtxt("counts.tsv", skiprows=1, usecols=(4, 5)).reshape(4, -1, 2)
counts = counts.transpose(0, 2, 1).reshape(8, -1)
profiles = np.log(counts + counts.mean(1, keepdims=True))
r = np.corrcoef(profiles)
np.testing.assert_allclose([float(row[4]) for row in rows("correlations")],
                           r[np.triu_indices(8, 1)], atol=1e-4)
assert [tuple(row[:4]) for row in rows("correlations")] == [
    names[a] + names[b] for a, b in zip(*np.triu_indices(8, 1))]
agreement = {tuple(row[:2]): row[10] for row in rows("libraries")}
assert abs(float(agreement["A1", "H3K4me3"]) - np.median(r[0, [2, 4]])) < 1e-4
assert agreement["B1", "H3K4me3"] == "NA"

profiles -= profiles.mean(1, keepdims=True)
profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
axes, lengths, _ = np.linalg.svd(profiles - profiles.mean(0), full_matrices=False)
scores = (axes * lengths).T[:7]
scores *= np.sign(scores[range(7), abs(scores).argmax(1)])[:, None]
found = np.array([row[3:] for row in rows("components")], float).reshape(7, 8, 3)
np.testing.assert_equal(found[:, 0, 0], range(1, 8))
np.testing.assert_allclose(found[:, :, 1], scores, atol=2e-4)
np.testing.assert_allclose(found[:, 0, 2], lengths[:7] ** 2 / sum(lengths ** 2), atol=1e-4)
END
}

@test "qc: good libraries get no flag, and the design comes from the sheet" {
    chromdom qc -t 1 "$STUDY/study.crs" >qc.tsv 2>said
    same "$(cat said)" "chromdom qc: 0 of 42 libraries flagged"
    same "$(column_of flag <qc.tsv | sort -u)" NA
    same "$(measure B2 H3K9me3 condition)" B
    same "$(awk '$2 != "control" { print $1, $2, $4 }' qc.tsv | sed 1d | sort)" \
        "$(sed 1d "$STUDY/truth/libraries.tsv" | awk '{ print $1, $2, $3 }' | sort)"
    chromdom qc -q -t 3 "$STUDY/study.crs" | cmp - qc.tsv
    same "$(chromdom qc -q -c H3K27me3 "$STUDY/study.crs" | column_of mark | sort -u)" $'H3K27me3\ncontrol'
}

@test "qc: a weak library is flagged, and so is one with no enrichment" {
    like "$(flags_after 'dilute(("A2", "H3K27ac"), 0.75)')" \
        'A2 H3K27ac weak: enriched ?.?-fold where its replicates are *-fold'
    between "$(measure A2 H3K27ac strength)" 0.05 0.25
    same "$(flags_after 'dilute(("B1", "H3K27me3"), 1)' | cut -d: -f 1)" 'B1 H3K27me3 weak'
    near "$(measure B1 H3K27me3 enrichment)" 1 0.15
}

@test "qc: a weak sample is flagged as a whole, and its replicates are measured without it" {
    flags_after 'for mark in marks[:6]: dilute(("A3", mark), 0.4)' >flags
    same "$(cut -d' ' -f 1,3 flags | tr -d :, | uniq -c | awk '{ print $1, $2, $3 }')" '6 A3 weak'
    grep -q 'as is the whole sample' flags
    near "$(awk '$1 ~ /A[12]/ && $2 == "H3K4me1" { sum += log($8) } END { print sum }' qc.tsv)" 0 0.001
}

@test "qc: a mark that a whole condition has lost is not weak" {
    same "$(flags_after 'for sample in "B1", "B2", "B3": dilute((sample, "H3K27me3"), 1)')" ""
    same "$(flags_after 'keep("A1", "B1"); dilute(("B1", "H3K36me3"), 1)' A1 B1 | cut -d: -f 1)" \
        'B1 H3K36me3 weak, unless its condition has lost the mark'
}

@test "qc: shallow and empty libraries are flagged, and an absent one has no row" {
    flags_after 'c["A1", "H3K4me1"] = rng.binomial(c["A1", "H3K4me1"], 0.03)
c["B2", "H3K9me3"] *= 0
del c["B3", "H3K27ac"]' >flags
    like "$(cat flags)" 'A1 H3K4me1 shallow: it has [1-6]*% of the fragments of the other libraries of its kind
B2 H3K9me3 shallow: it has no fragments'
    same "$(measure B3 H3K27ac flag)" ""
}

@test "qc: libraries that are all too shallow are flagged" {
    flags_after 'for key in c: c[key] = rng.binomial(c[key], 0.05 / c[key].mean()) if key[1] == "H3K4me3" else c[key]' >flags
    same "$(grep -c 'H3K4me3 .*shallow: it has 0.0[456][0-9]* fragments a kilobase' flags) $(wc -l <flags)" '6 6'
}

@test "qc: a spike-in tells a weak ChIP from a loss of the mark" {
    ln -s "$STUDY/reads" .
    for i in 2 3; do
        zcat -f reads/A${i}_input.bed.gz <(zcat reads/A${i}_H3K4me3.bed.gz | awk 'NR % 10 == 0') >poor$i.bed
    done
    with_spike_in() {
        {
            echo sample condition mark file spike_in_reads
            echo A1 A H3K4me3 reads/A1_H3K4me3.bed.gz 10000
            echo B1 B H3K4me3 poor2.bed "$1"
            echo B2 B H3K4me3 poor3.bed "$1"
        } | tr ' ' '\t' >sheet.tsv
        chromdom bin -q --sheet sheet.tsv --sizes "$STUDY/genome.sizes" | chromdom qc -q | flagged
    }
    flag='H3K4me3 weak: it has less signal than other samples, and *% of their spike-in'
    like "$(with_spike_in 1000)" "B1 $flag"$'\n'"B2 $flag"
    same "$(with_spike_in 30000)" ""
}

@test "qc: a genome of too many pieces to keep is sampled evenly, and alike in all samples" {
    planted A1=21 A2=21 | awk -v OFS='\t' 'NR > 1 { $2 = "contig" int($3 / 2000); $3 %= 2000; $4 = $3 + 1000 } 1' | chromdom import -q -o contigs.crs
    design A1 A2 >design.tsv
    chromdom qc -q --design design.tsv contigs.crs >qc.tsv
    near "$(measure A1 H3K4me3 enrichment)" 21 2
    near "$(measure A1 H3K4me3 enriched_bins)" 0.05 0.01
    between "$(measure A1 H3K4me3 agreement)" 0.9 0.97
}

@test "qc: two files that the sheet swaps between conditions are flagged" {
    ln -s "$STUDY/reads" .
    sed 's/A2_H3K27ac/swapped/; s/B1_H3K27ac/A2_H3K27ac/; s/swapped/B1_H3K27ac/' "$STUDY/sheet.tsv" |
        grep -E 'condition|H3K27' >sheet.tsv
    same "$(chromdom bin -q --sheet sheet.tsv --sizes "$STUDY/genome.sizes" | chromdom qc -q | flagged)" \
        "A2 H3K27ac swapped with B1: it resembles condition B (B2, B3) more than its replicates
B1 H3K27ac swapped with A2: it resembles condition A (A1, A3) more than its replicates"
}

@test "qc: two whole samples in each other's condition are flagged" {
    design A1=B A2 A3 B1 B2 B3=A >design.tsv
    chromdom qc -q --design design.tsv "$STUDY/study.crs" | flagged >flags
    same "$(grep -v control flags | cut -d' ' -f 1,3-7 | uniq -c | awk '{ $1 = $1 } 1')" \
        $'6 A1 swapped with B3: the sample\n6 B3 swapped with A1: the sample'
}

@test "qc: with two against two it cannot say which samples were swapped" {
    flags_after 'keep("A1", "A2", "B1", "B2")' A1 A2=B B1=A B2 >flags
    same "$(cut -d' ' -f 3- flags | cut -d: -f 1 | sort -u)" 'swapped, or its replicate is'
    same "$(cut -d' ' -f 1 flags | uniq | xargs)" 'A1 A2 B1 B2'
}

@test "qc: with two against two, a related mark shows which files of another were swapped" {
    same "$(flags_after 'keep("A1", "A2", "B1", "B2"); swap(("A1", "H3K27ac"), ("B2", "H3K27ac"))' A1 A2 B1 B2 |
        cut -d: -f 1)" $'A1 H3K27ac swapped with B2\nB2 H3K27ac swapped with A1'
}

@test "qc: groups that a column of the design explains are no swap" {
    printf '%s\t%s\t%s\n' sample condition batch A1 early x A2 late x B1 early y B2 late y >design.tsv
    spoiled 'keep("A1", "A2", "B1", "B2")' | chromdom qc --design design.tsv >qc.tsv 2>said
    same "$(flagged <qc.tsv)" ""
    grep -q 'the libraries of H3K4me3 in early and late group by batch, and not by condition' said
}

@test "qc: groups within a condition are no swap with one that has a single library, or none" {
    same "$(flags_after 'keep("A1", "A2", "B1", "B2")' A1 A2 B1=A B2 | grep 'resembles condition' || true)" ""
    same "$(flags_after 'keep("A1", "A2", "B1", "B2", "B3"); del c["B3", "H3K4me1"]' A1 A2 B1=A B2=A B3 |
        grep 'resembles condition' || true)" ""
}

@test "qc: two marks that changed places are flagged, also with one other sample" {
    code='swap(("B2", "H3K4me3"), ("B2", "H3K36me3"))'
    expected='B2 H3K4me3 swapped with B2 H3K36me3: it resembles B? H3K36me3
B2 H3K36me3 swapped with B2 H3K4me3: it resembles B? H3K4me3'
    like "$(flags_after "$code")" "$expected"
    like "$(flags_after "$code; keep('B1', 'B2')" B1 B2)" "$expected"
}

@test "qc: a ChIP and its control that changed places are flagged, also in a lone sample" {
    code='swap(("A1", "H3K27ac"), ("A1", "control"))'
    same "$(flags_after "$code")" 'A1 H3K27ac swapped with A1 control: it is less enriched than that control
A1 control swapped with A1 H3K27ac: it resembles H3K27ac more than a control'
    same "$(flags_after "$code; keep('A1')" A1 | cut -d: -f 1)" \
        $'A1 H3K27ac swapped with control\nA1 control swapped with H3K27ac'
}

@test "qc: a ChIP that changed places with another sample's control is flagged, and no good one" {
    same "$(flags_after 'swap(("A1", "H3K27me3"), ("A2", "control")); swap(("A3", "H3K4me3"), ("B2", "control"))')" \
        'A1 H3K27me3 swapped with A2 control: it is less enriched than that control
A2 control swapped with A1 H3K27me3: it resembles H3K27me3 more than a control
A3 H3K4me3 swapped with B2 control: it is less enriched than that control
B2 control swapped with A3 H3K4me3: it resembles H3K4me3 more than a control'
}

@test "qc: a control that is a ChIP is flagged with no partner, in each sample that shares it" {
    same "$(flags_after 'c["B1", "control"] = c["B2", "control"] = c.pop(("A1", "H3K36me3"))')" \
        'B1 control swapped: it resembles H3K36me3 more than a control
B2 control swapped: it resembles H3K36me3 more than a control'
}

@test "qc: two marks of two samples that changed places are both flagged" {
    same "$(flags_after 'keep("A1", "A2", "B1", "B2"); swap(("A1", "H3K4me3"), ("A2", "H3K27me3"))' A1 A2 B1 B2)" \
        'A1 H3K4me3 swapped: it resembles H3K27me3 more than H3K4me3
A2 H3K27me3 swapped: it resembles H3K4me3 more than H3K27me3'
}

@test "qc: groups of single cells are not each other's replicates" {
    printf '%s\t%s\t%s\t%s\n' sample condition group cells_of A1 wt T x A2 wt T y B1 wt B x B2 wt B y >design.tsv
    planted A1=21 A2=21 B1=5 B2=5 | chromdom import -q | chromdom qc -q --design design.tsv >qc.tsv
    same "$(flagged <qc.tsv)" ""
    near "$(measure B1 H3K4me3 strength)" 1 0.05
    same "$(measure B1 H3K4me3 condition)" wt
}

@test "qc: a file of another mark or another experiment is flagged" {
    same "$(flags_after 'c["A1", "H3K27me3"] = c.pop(("A1", "H3K36me3"))')" \
        'A1 H3K27me3 swapped: it resembles H3K36me3 more than H3K27me3'
    same "$(flags_after 'c["A1", "H3K4me1"] = np.roll(c["A1", "H3K4me1"], 777)')" \
        'A1 H3K4me1 swapped: it is unlike its replicates, which agree with each other'
}

@test "qc: a file that is given twice is flagged, but a control may be shared" {
    same "$(flags_after 'c["A1", "H3K4me3"] = c["A2", "H3K4me3"]; c["B1", "control"] = c["B2", "control"]')" \
        'A1 H3K4me3 copy: it has the same values as A2 H3K4me3
A2 H3K4me3 copy: it has the same values as A1 H3K4me3'
    same "$(flags_after 'c["A1", "control"] = c["A1", "H3K36me3"]' | cut -d: -f 1)" $'A1 H3K36me3 copy\nA1 control copy'
}

@test "qc: with no design it says what it cannot do, and still finds a weak library" {
    spoiled 'dilute(("B3", "H3K4me1"), 0.8)' | chromdom qc >qc.tsv 2>said
    grep -q 'the samples have no conditions.*swaps between conditions are not looked for' said
    like "$(flagged <qc.tsv)" 'B3 H3K4me1 weak: enriched ?.?-fold where the closest libraries are ?.?-fold'
    same "$(column_of condition <qc.tsv | sort -u)" NA
}

@test "qc: one sample has no strength or agreement, and a flat ChIP is still weak" {
    spoiled 'keep("A1"); dilute(("A1", "H3K4me1"), 1)' | chromdom qc -q >qc.tsv
    same "$(flagged <qc.tsv)" 'A1 H3K4me1 weak: it is enriched almost nowhere, like a control'
    same "$(cut -f 8,11 qc.tsv | sed 1d | sort -u)" $'NA\tNA'
    between "$(measure A1 H3K4me3 enrichment)" 10 30
}

@test "qc: tracks, calls and scores get the measures that they have" {
    planted A1=21 A2=21 | awk -v OFS='\t' 'NR == 1 { print $1, $2, $3, $4, "track", "calls", "score"; next }
        { print $1, $2, $3, $4, $5 / 7, ($5 > 160), log(($5 + 1) / ($6 + 1)) }' | chromdom import -q -o kinds.crs
    design A1 A2 >design.tsv
    chromdom qc -q --design design.tsv kinds.crs >qc.tsv
    same "$(cut -f 4-6,12 qc.tsv | sed 1d | sort -u)" $'NA\tNA\tNA\tNA'
    near "$(measure A1 track enrichment)" 21 2
    near "$(measure A1 calls enriched_bins)" "$(chromdom view kinds.crs | awk '$1 == "A1" { n += $6 } END { print n / 10000 }')" 0.0001
    same "$(measure A1 calls enrichment)" NA
    same "$(measure A1 score enriched_bins) $(measure A1 score enrichment)" 'NA NA'
    between "$(measure A1 score agreement)" 0.5 0.8
}

@test "qc: genes, and a column that is not there, are refused" {
    printf 'chrom\tstart\tend\tname\tstrand\tx\nchr1\t0\t10\ta\t+\t1\nchr1\t70\t99\tb\t-\t2\n' | chromdom import -q -o genes.crs
    fails 1 'qc needs bins' chromdom qc genes.crs
    fails 1 absent chromdom qc -c absent "$STUDY/study.crs"
}

@test "qc: the report draws its three tables, and names the flagged" {
    design A1 A2 A3 B1 B2 B3 >design.tsv
    spoiled 'dilute(("A2", "H3K27ac"), 0.75)' >study.crs
    for table in libraries correlations components; do
        chromdom qc -q --design design.tsv --table $table study.crs -o $table.tsv
    done
    chromdom report -q study.crs libraries.tsv correlations.tsv components.tsv -o page.html
    for text in 'Enrichment of each library' 'Correlations of the libraries' 'Principal components of the libraries' \
        'libraries.tsv flags 1 of 42 libraries' "$(flagged <libraries.tsv | cut -d' ' -f 3-)" \
        "$(awk 'NR == 2 { printf "component 1 (%.0f%%)", 100 * $6 }' components.tsv)"; do
        grep -qF "$text" page.html || { echo "the page lacks '$text'"; return 1; }
    done
    between "$(grep -o '<circle' page.html | wc -l)" 84 110 # each library in two planes, and the legends
}

@test "qc: real CUT&Tag replicates get no flag" {
    need_data
    design {C,T}_rep{1,2,3} >design.tsv
    chromdom import -q "$DATA/cuttag_3x2x3/counts.200bp.tsv.gz" | chromdom qc -q --design design.tsv >qc.tsv
    same "$(column_of flag <qc.tsv | uniq -c | xargs)" '18 NA'
}

# Two real cell lines, whose reads are dealt out to three replicates each. Their active marks are more
# like each other within a cell line than any one of them is between the two.
@test "qc: what sets cell types apart is not taken for a swap of marks" {
    need_data
    zcat "$DATA/roadmap_counts_pilot/counts.200bp.tsv.gz" | awk -v OFS='\t' '
        NR == 1 { srand(1); print; next }
        {
            for (r = 1; r <= 3; r++) line[r] = ($1 == "E116" ? "A" : "B") r OFS $2 OFS $3 OFS $4
            for (i = 5; i <= NF; i++) {
                dealt[1] = dealt[2] = dealt[3] = 0
                while ($i-- > 0) dealt[1 + int(3 * rand())]++
                for (r = 1; r <= 3; r++) line[r] = line[r] OFS dealt[r]
            }
            for (r = 1; r <= 3; r++) print line[r] >("part" r)
        }' >base.tsv
    sort -s -k 1,1 part? >>base.tsv
    same "$(flags_after 'del c["B1", "H3K27ac"], c["B2", "H3K27ac"]')" ""
    same "$(flags_after 'swap(("A1", "H3K4me1"), ("B2", "H3K4me1"))' | cut -d: -f 1)" \
        $'A1 H3K4me1 swapped with B2\nB2 H3K4me1 swapped with A1'
}

@test "qc: a handful of bins is too little to call a library weak" {
    chromdom select -q --where 'chrom == chr1' --where 'start < 5000' "$STUDY/study.crs" | chromdom qc >qc.tsv 2>said
    same "$(cat said)" 'chromdom qc: the libraries have too few bins in common to be compared
chromdom qc: 0 of 42 libraries flagged'
}
