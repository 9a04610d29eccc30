# The default count model, on a small simulated study and on real reads.
load helpers

# Three samples of the same four states. `weak` has half the efficiency, and `gained` five copies of
# bins 3000 to 4999. All have a gap at bins 7000 to 7299, a tower at 8000 to 8003, and chrM.
setup_file() {
    /usr/bin/python3 -c 'import numpy' || skip "numpy is not installed"
    cd "$BATS_FILE_TMPDIR" || return
    /usr/bin/python3 - <<'END'
import numpy as np
rng = np.random.default_rng(1)
folds = np.array([[1, 1, 1, 1], [40, 1, 1, 1], [1, 6, 1, 1], [1, 1, 8, 1]])
runs = [[0] * rng.integers(40, 120) + [k] * (10 if k == 1 else 60) for k in rng.integers(1, 4, 150)]
states = np.concatenate(runs)[:10000]
def write(name, samples):
    with open(name, "w") as out:
        print("sample\tchrom\tstart\tend\tH3K4me3\tH3K36me3\tH3K27me3\tinput\ttrue_state", file=out)
        for sample, depth, efficiency, copies in samples:
            background = np.ones(10000)
            background[3000:5000], background[7000:7300], background[9950:] = copies, 0, 50
            means = depth * background[:, None] * (1 + np.array(efficiency) * (folds[states] - 1))
            means[8000:8004] = 60 * depth
            for i, row in enumerate(rng.poisson(means)):
                place = ("chr1", i) if i < 9950 else ("chrM", i - 9950)
                print(sample, place[0], 200 * place[1], 200 * place[1] + 200, *row, states[i] + 1, sep="\t", file=out)
write("study.tsv", [("good", 1, 1, 1), ("weak", 3, 0.5, 1), ("gained", 1.5, 1, 5)])
write("new.tsv", [("new", 4, [0.4, 2, 0.6, 1], 2)])
write("lost.tsv", [("before", 1, 1, 1), ("after", 2, [1, 1, 0.15, 1], 1)])
END
    chromdom import -q study.tsv -o study.crs
    chromdom train -k 4 --save model.json study.crs 2>train.log | chromdom decode --posteriors -o decoded.crs
}

before_test() {
    ln -s "$BATS_FILE_TMPDIR"/* .
}

# wrong: the share of the bins with a state whose label is not the true state's.
wrong() {
    chromdom view -c true_state,state,label --no-header "$@" | awk '
        BEGIN { split("quiescent promoter transcribed polycomb", name) }
        $2 != "NA" { n++; wrong += $3 != name[$1] } END { print wrong / n }'
}

states() {
    chromdom view -c state --no-header "$@"
}

# listed LIST MARK SAMPLE <STREAM
listed() {
    chromdom view --format header |
        jq --arg list "$1" --arg mark "$2" --arg sample "$3" \
            '(.samples | index($sample)) as $s | .columns[] | select(.name == $mark).attributes[$list][$s]'
}

ratio() {
    awk -v a="$1" -v b="$2" 'BEGIN { print a / b }'
}

@test "counts in bins get enrichment, and a weak library or a gain changes no states" {
    grep -q 'using enrichment:H3K4me3,H3K36me3,H3K27me3$' train.log
    local sample
    for sample in good weak gained; do
        between "$(wrong --sample $sample decoded.crs)" 0 0.015
    done
    near "$(jq '[.emissions[0].parameters.fold[][0]] | max' model.json)" 33.5 3 # 1 + 39 * 2.5 / 3
}

@test "it finds each library's depth and efficiency, and the copy number, and prints them" {
    near "$(listed depth H3K36me3 weak <decoded.crs)" 3 0.2
    near "$(ratio "$(listed efficiency H3K4me3 weak <decoded.crs)" "$(listed efficiency H3K4me3 good <decoded.crs)")" 0.5 0.06
    near "$(chromdom select -q --where 'sample=="gained" and start>=620000 and start<980000' decoded.crs |
        chromdom view | column_of background | awk '{ sum += $1 } END { print sum / NR }')" 500 40
    grep -qE 'gained: the background, from the control, is high in 2[01]\.[0-9]% of bins' train.log
    same "$(grep -cE '^  H3K4me3 +[0-9.]+ +[0-9.]+ +[0-9.]+$' train.log)" 3
}

@test "gaps, towers, chrM and missing bins get no state, and are counted" {
    grep -qE 'good: 96[0-9]{2} bins used, 30[0-2] in gaps with no reads, 4 in towers .*, 50 mitochondrial' train.log
    awk -v OFS='\t' '$3 == 2000 && $2 == "chr1" { $5 = $6 = $7 = $8 = "NA" } 1' new.tsv | chromdom import -q |
        chromdom decode --model model.json --posteriors 2>log | chromdom view -c chrom,start,state,label,posterior_1 >table
    grep -q '1 missing or blacklisted' log
    same "$(awk '$3 == "NA" { print $4, $5 }' table | sort -u)" 'no-data NA'
    same "$(awk '$3 == "NA" && $1 == "chr1" { print $2 / 200 }' table | xargs)" "10 $(seq 7000 7299 | xargs) 8000 8001 8002 8003"
}

@test "without controls the marks give the background" {
    chromdom select --drop input study.crs | chromdom train -k 4 2>log | chromdom decode -o plain.crs
    grep -qE 'gained: the background, from the marks, is high in (19|2[0-2])\.[0-9]%' log
    grep -q 'good: .* 4 in towers' log
    between "$(wrong --sample gained plain.crs)" 0 0.015
}

@test "a saved model decodes its own data as the pipe does, at any number of threads" {
    cmp <(states decoded.crs) <(chromdom decode -q -t 3 --model model.json study.crs | states)
    chromdom train -q -t 1 -k 4 --save again.json study.crs -o again.crs
    cmp model.json again.json
}

@test "a stored model fits a new sample by itself, at any depth and with a mark or the control lacking" {
    chromdom import -q new.tsv | chromdom decode -q --model model.json -o new.crs
    between "$(wrong new.crs)" 0 0.01
    near "$(listed efficiency H3K36me3 new <new.crs)" 2.4 0.3 # 2, over the study's mean of 2.5 / 3
    awk -v OFS='\t' 'NR > 1 { for (i = 5; i <= 8; i++) $i *= 3 } 1' new.tsv | chromdom import -q |
        chromdom decode -q --model model.json | states >tripled
    between "$(paste tripled <(states new.crs) | awk '{ n += $1 != $2 } END { print n / NR }')" 0 0.002
    cut -f 1-7,9 new.tsv | chromdom import -q | chromdom decode -q --model model.json -o uncontrolled.crs
    between "$(wrong uncontrolled.crs)" 0 0.01
    cut -f 1-6,8,9 new.tsv | chromdom import -q | chromdom decode --model model.json 2>log -o lacking.crs
    grep -q 'warning: the stream has no H3K27me3' log
    between "$(chromdom select -q --where 'true_state in (2,3)' lacking.crs | wrong)" 0 0.03
    cut -f 1-4,8,9 new.tsv | chromdom import -q -o none.crs
    fails 1 H3K4me3 chromdom decode --model model.json none.crs -o out.crs
}

@test "spike-ins keep a genome-wide loss from being taken for a weak ChIP" {
    polycomb() { chromdom view --sample "$@" | column_of label | awk '/^polycomb/ { n++ } END { print n + 0 }'; }
    printf 'sample\tmark\tspike_in_reads\nbefore\tH3K27me3\t5000\nafter\tH3K27me3\t10000\n' >spikes.tsv
    chromdom import -q lost.tsv | chromdom decode --model model.json 2>log -o plain.crs
    grep -q 'warning: H3K27me3 of after stands out only .* spike-in' log
    near "$(ratio "$(polycomb after plain.crs)" "$(polycomb before plain.crs)")" 1 0.1
    chromdom import -q --sheet spikes.tsv lost.tsv -o lost.crs
    chromdom train -q -k 4 --save spiked.json lost.crs | chromdom decode -o spiked.crs
    between "$(ratio "$(polycomb after spiked.crs)" "$(polycomb before spiked.crs)")" 0 0.1
    chromdom decode -q --model model.json lost.crs -o stored.crs
    between "$(ratio "$(polycomb after stored.crs)" "$(polycomb before stored.crs)")" 0 0.1
    chromdom select -q --where 'sample=="after"' lost.crs | chromdom decode -q --model spiked.json -o lone.crs
    between "$(ratio "$(polycomb after lone.crs)" "$(polycomb before spiked.crs)")" 0 0.1
}

@test "a fit goes on from a saved model, and lrt takes the libraries from the stream" {
    chromdom train -q --init model.json study.crs | chromdom decode -o resumed.crs
    between "$(wrong resumed.crs)" 0 0.015
    chromdom select -q --where 'sample=="weak"' decoded.crs | chromdom lrt -n 20 --fdr 0.1 2>log | chromdom view >tested
    exits 1 grep 'bins used' log
    between "$(awk -F'\t' 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }
        $at["true_state"] == 4 && $at["state"] != "NA" { n++; called += $at["significant"] } END { print called / n }' tested)" 0.95 1
}

@test "a column of one's own called background is kept, and another family drops ours" {
    sed '1s/true_state/background/' study.tsv | chromdom import -q --signal 'H3*' | chromdom decode -q --model model.json -o own.crs
    cmp <(chromdom view own.crs | column_of input_background) <(column_of true_state <study.tsv)
    chromdom train -q -k 2 -e negbin --max-iter 2 --tolerance 0 decoded.crs | chromdom view >table
    same "$(head -1 table | xargs)" 'sample chrom start end H3K4me3 H3K36me3 H3K27me3 input true_state'
    fails 1 'dispersion must be from' chromdom train -k 2 -e enrichment:dispersion=0 study.crs -o out.crs
}

@test "on the rat livers, promoters are found and the animals agree" {
    slow_test
    need_data
    local rat=$DATA/rat_liver_4marks
    chromdom import -q "$rat/two_animals.tsv.gz" | chromdom train -q -k 8 | chromdom decode |
        chromdom evaluate -q --genes "$rat/genes.rn4.tsv.gz" >scores
    between "$(awk '$1 == "all" && $2 == "tss_precision" { print $3 }' scores)" 0.19 1
    between "$(awk '$1 == "all" && $2 == "kappa" { print $3 }' scores)" 0.80 1
}

@test "domains of several marks of one kind are no copy number, even where they cover most bins" {
    awk -v OFS='\t' 'BEGIN {
        srand(1); print "chrom", "start", "end", "H3K9me3", "H3K9me2", "H4K20me3"
        for (i = 0; i < 20000; i++) {
            for (m = 1; m <= 3; m++) for (y[m] = j = 0; j < (i % 10000 < 7500 ? 80 : 20); j++) y[m] += rand() < 0.1
            print "chr1", 200 * i, 200 * i + 200, y[1], y[2], y[3]
        } }' | chromdom import -q | chromdom train -k 2 2>log | chromdom decode -o broad.crs
    grep -q 'the background is taken to be flat' log
    between "$(states broad.crs | grep -c 2)" 14950 15050
    chromdom select -c H3K9me3 broad.crs | chromdom train -q -k 2 | chromdom decode | chromdom view -c label --no-header >labels
    between "$(grep -c heterochromatin labels)" 14900 15100
}

@test "a control that is shallow, or lacks a chromosome, does no harm" {
    awk -v OFS='\t' 'NR > 1 { $8 = NR % 97 == 0 } 1' new.tsv | chromdom import -q --signal 'H3*' |
        chromdom decode --model model.json 2>log -o shallow.crs
    grep -q ' 4 in towers' log
    between "$(wrong shallow.crs)" 0 0.01
    awk -v OFS='\t' '$2 == "chr1" && $3 < 500000 { $2 = "chr2"; $8 = 0 } 1' new.tsv | chromdom import -q |
        chromdom decode -q --model model.json | chromdom select -q --where 'chrom=="chr2"' -o partial.crs
    between "$(chromdom view partial.crs | column_of background | sort -n | sed -n 1250p)" 80 125
}

@test "a library that is called Input, and stands among the marks, is the default model's control" {
    sed '1s/input/ES_Input/' new.tsv | chromdom import -q --signal 'H3*,ES_Input' |
        chromdom train -k 1 2>log -o trained.crs
    grep -q 'using enrichment:H3K4me3,H3K36me3,H3K27me3$' log
    grep -q 'the background, from the control' log
}

@test "a mark whose only library has failed draws a warning" {
    awk -v OFS='\t' 'NR > 1 { $7 = $8 } 1' new.tsv | chromdom import -q | chromdom train -q -k 3 2>log -o trained.crs
    same "$(cut -d ' ' -f 3-9 log)" 'warning: H3K27me3 is enriched in no state:'
}
