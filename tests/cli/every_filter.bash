# A typical call of every filter, on simulated files, for the checks that all filters must pass.
# The input comes last, as a file or as - for standard input. faults.bats notices a missing filter.
CALLS='
import              genes.tsv
bin                 reads.bed    --sizes genome.sizes
view                decoded.crs
report              decoded.crs
tss-window          bins.crs     --genes genes.bed --flank 400 --step 200
select              genes.crs    --where a>0 --shuffle
join                genes.crs    extra.csv
cat                 genes.crs
scale               genes.crs    --asinh --z
quantile-normalize  genes.crs    --jitter 0.1
nb-normalize        bins.crs     --reference bins.crs
binarize            bins.crs
cluster             genes.crs    -k 1-3 -n 5 --restarts 2
train               genes.crs    -k 2 --restarts 3 --max-iter 10
decode              genes.crs    --model model.json --posteriors
simulate            decoded.crs
predict             decoded.crs  --folds 2 --repeats 1
plugins             none
lrt                 decoded.crs  -n 20 --fdr 0.5
segment             decoded.crs  --means
permute             decoded.crs  -n 20 -c a
describe            decoded.crs
regress             decoded.crs  --table coefficients
enrich              decoded.crs  --terms terms.gmt
compare             decoded.crs  --names a,b other.crs
evaluate            states.crs   --genes genes.bed --expression genes.tsv --column y
annotate            states.crs   --genes genes.bed
qc                  study.crs
diff                study.crs    --fdr 1
consensus           study.crs
'

# for_each_filter CHECK [INPUTS]: runs CHECK with $filter, $input and ${call[@]} set, for the filters
# whose input matches the glob INPUTS. It goes on after a failure, to name them all.
# Each check runs in a subshell and outside any condition, where helpers_watch.bash sees all that fails.
for_each_filter() {
    local - filter input options call code failed=0
    set +e
    while read -r -u 9 filter input options; do
        # shellcheck disable=SC2053 # a glob
        [[ -n $filter && $input = ${2:-*} ]] || continue
        read -ra call <<<"chromdom $filter -q $options"
        ("$1")
        code=$?
        ((code == 0)) || { echo "$1 fails for: ${call[*]} $input"; failed=1; }
    done 9<<<"$CALLS"
    return $failed
}

# make_inputs GENES: the files above, with so many genes, and ten times as many bins and reads.
make_inputs() {
    awk -v genes="$1" -v OFS='\t' 'BEGIN {
        srand(1)
        print "chrom", "start", "end", "name", "strand", "a", "b", "y" >"genes.tsv"
        print "gene,extra" >"extra.csv"
        for (i = 0; i < genes; i++) {
            if (rand() < 0.1) high = !high
            chrom = i < genes / 2 ? "chr1" : "chr2"; start = i % (genes / 2) * 2000 + 600; a = 3 * high + rand()
            gene = chrom OFS start OFS start + 900 OFS "G" i
            print gene, "+", a, high + rand(), (high ? a : -a) + rand() >"genes.tsv"
            print gene, 0, "+" >"genes.bed"
            print "G" i "," i / 8 >"extra.csv"
            terms[i % 9] = terms[i % 9] OFS "G" i
            for (n = 0; n < 4 + 12 * high; n++) {
                at = start + int(1200 * rand() * rand())
                print chrom, at, at + 50, "r", 60, "+" >"reads.bed"
            }
        }
        for (i = 0; i < 9; i++) print "T" i, "term" terms[i] >"terms.gmt"
        print "chr1", genes * 1000 "\nchr2", genes * 1000 >"genome.sizes"
    }'
    cat >model.json <<'END'
{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.1, 0.9]],
 "emissions": [{"plugin": "gaussian", "columns": ["a", "b"],
                "parameters": {"mean": [[0.5, 0.5], [3.5, 1.5]], "variance": [[1, 1], [1, 1]]}}]}
END
    make_streams --width 200
}

# make_streams [OPTION OF BIN]...
make_streams() {
    chromdom import -q genes.tsv -o genes.crs
    chromdom bin -q --sizes genome.sizes "$@" a=reads.bed -o bins.crs
    chromdom train -q -k 2 -e poisson --restarts 1 --max-iter 3 bins.crs | chromdom decode -q -o states.crs
    make_study "$@"
    chromdom decode -q --model model.json genes.crs -o other.crs
    chromdom train -q -k 2 -e gaussian:a,b -e regression:y~a --restarts 1 genes.crs |
        chromdom decode -q | test_domains
}

# Two replicates of two conditions. B has lost the reads of every fourth stretch.
make_study() {
    awk '{ print >("A" NR % 2 ".bed") } int($2 / 20000) % 4 != 1 { print >("B" NR % 2 ".bed") }' reads.bed
    printf '%s\n' condition,replicate,mark,file A,1,a,A0.bed A,2,a,A1.bed B,1,a,B0.bed B,2,a,B1.bed >sheet.csv
    chromdom bin -q --sizes genome.sizes --sheet sheet.csv "$@" |
        chromdom train -q -k 2 -e poisson --restarts 1 --max-iter 3 | chromdom decode -q -o study.crs
}

test_domains() {
    chromdom lrt -q --test chisq -o decoded.crs
}

# For setup_file and before_test: each test gets a copy of small inputs.
make_shared_inputs() {
    mkdir "$BATS_FILE_TMPDIR/inputs" && cd "$BATS_FILE_TMPDIR/inputs" && make_inputs 200
}

copy_shared_inputs() {
    cd "$BATS_TEST_TMPDIR" && cp "$BATS_FILE_TMPDIR"/inputs/* .
}
