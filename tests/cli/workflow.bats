#!/usr/bin/env bats
# The Snakemake workflow on one machine. tests/slow/slurm.bats runs it on a scheduler.
load helpers
load helpers_examples

# Snakemake's Slurm executor asks the machine's cluster for its settings, even in a local run.
export SLURM_CONF=/dev/null

@test "after a job dies in mid-stream, a rerun finishes the study, and a new design spares the model" {
    slow_test
    need_snakemake
    export STUDY=$PWD/study
    simulate_conditions study
    configure_workflow .
    break_select 'kill -KILL $$'
    # This first run has the wrong design: no replicates, and a column that would forbid a test.
    cp study/samples.csv right.csv
    awk -F, -v OFS=, '{ $5 = NR == 1 ? "batch" : $2 } NR > 1 { $2 = $1 } 1' right.csv >study/samples.csv
    exits 1 stages_may_exit 1 workflow . --cores 2 --profile "$SOURCE/examples/snakemake/slurm" --executor local
    same "$(find results -maxdepth 1 -type f ! -name 'qc*')" ''
    same "$(column_of condition <results/qc.tsv | sort -u | wc -l)" 4

    rm broken
    cp right.csv study/samples.csv
    touch corrected
    workflow . --cores 2 2>&1 | tee said
    [ ! -e expanded ]
    same "$(find results/bins -newer corrected)" ''
    same "$(column_of condition <results/qc.tsv | sort -u)" "010"$'\n'"$FIRST"

    same "$(column_of states <results/fits.tsv | xargs)" '1 3'
    grep -q 'choose.log: no number of states was found' said
    same "$(jq -c '[.states, .fits[].states]' results/model.json)" '[3,1,3]'
    coded='day+200+2F+24HOME+20+7Bx+7D'
    for track in "tracks/$coded+201" tracks/sample_2 "conditions/$coded" conditions/010; do
        [ -s "results/$track.bed" ]
        [ -s "results/$track.confidence.bw" ]
    done
    same "$(column_of sample <results/genes/conditions.tsv | uniq)" "$FIRST"$'\n'010
    same "$(column_of rpkm <results/genes/samples.tsv | grep -vc NA)" $((4 * $(wc -l <study/first/genes.bed)))
    grep -q 'Gains and losses by state' results/report.html
    grep -q regions.tsv results/report.html

    # The regions are those of one pipe, and lie on the 15 domains that were changed.
    seed=$(jq -s '[.[].log_likelihood] | index(max) + 1' results/fits/3-[12].json)
    chromdom bin --sheet study/samples.csv --sizes study/first/genome.sizes --width 2000 -o bins.crs
    chromdom select --where 'chrom!=chr3' bins.crs | chromdom train -k 3 --max-iter 20 --seed "$seed" |
        chromdom view --format model -o model.json
    chromdom decode --model model.json bins.crs -o decoded.crs
    same "$(chromdom cat results/decoded/{"$coded+20",sample_}1.crs results/decoded/*2.crs | chromdom view | cksum)" \
        "$(chromdom view decoded.crs | cksum)"
    differences=results/differences/${coded}_to_010
    same "$(cut -f1-8 "$differences/regions.tsv")" "$(chromdom diff decoded.crs | chromdom view | cut -f1-8)"
    grep -vxFf study/{first,second}/planted.bed >changed.bed
    between "$(bedtools intersect -u -a changed.bed -b "$differences/regions.bed" | wc -l)" 13 15
    same "$(bedtools intersect -v -a "$differences/regions.bed" -b changed.bed)" ''
    same "$(cut -f4 "$differences/regions.bed")" "$(column_of change <"$differences/regions.tsv")"
    grep -qF "regions: $(wc -l <"$differences/regions.bed") significant" said
}

# in_cohort STATEMENT: runs Python with the names of the workflow's module.
in_cohort() {
    PYTHONPATH=$SOURCE/examples/snakemake python3 -BSc "from cohort import *"$'\n'"$1"
}

@test "the contrasts go from a control, or else between all pairs, and those given stay text" {
    same "$(in_cohort '
for given, conditions in [(None, "A"), (None, "A B C"), (None, "KO WT X"), (None, "A B C D E F"),
                          (None, "KO WT DMSO"), ([], "A B"), (["B", "A"], "A B"),
                          ([[2, 1], "1, a,b"], "1 2 a,b")]:
    print(*read_contrasts(given, conditions.split()), end=";")')" \
        "$(printf '%s;' '' 'A_to_B A_to_C B_to_C' 'WT_to_KO WT_to_X' 'A_to_B A_to_C A_to_D A_to_E A_to_F' \
            'WT_to_DMSO WT_to_KO DMSO_to_KO' '' B_to_A '2_to_1 1_to_a+2Cb')"
    # YAML reads 010 as 8.
    fails 1 'with quotes around' in_cohort 'read_contrasts([[8, "A"]], ["010", "A"])'
}

@test "a misspelt or empty setting is refused, as are samples that the sheet does not name" {
    fails 1 "there is no setting 'state'" in_cohort 'read_settings({"states": 2}, {"state": 3})'
    defaults='{"sheet": "s", "results": "r", "states": 2, "criterion": None, "options": {"bin": []}}'
    fails 1 'results needs a path' in_cohort "read_settings($defaults, {'results': None})"
    fails 1 'cannot have --cells' in_cohort "read_settings($defaults, {'options': {'bin': '--cells=x'}})"
}

@test "a sample is binned again when its libraries or the sheet's columns change, and only then" {
    touch {1..9}.bed
    # In every sheet, b has only one of the two marks.
    printf '%s\n' sample,mark,file,control,batch,spike_in_factor a,K4,1.bed,2.bed,x,0.5 a,K9,3.bed,2.bed,x,0.5 \
        b,K4,4.bed,5.bed,x,1 >first.csv
    sed s/,x,/,y,/ first.csv >batch.csv
    sed s/0.5/0.25/ first.csv >spike.csv
    printf '%s\n' c,K4,6.bed,7.bed,x,1 c,K9,8.bed,7.bed,x,1 | cat first.csv - >sample.csv
    sed s/8.bed,7/8.bed,9/ sample.csv >control.csv
    sed s/c,K9/c,K27/ sample.csv >mark.csv
    same "$(in_cohort '
first = read_samples("first.csv", [])["a"]
print("design:", *first.design, "binned:")
for sheet in "batch spike sample control mark".split():
    if read_samples(f"{sheet}.csv", [])["a"].description != first.description:
        print(sheet)' | xargs)" 'design: condition batch binned: spike control mark'
}
