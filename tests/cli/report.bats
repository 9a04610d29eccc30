#!/usr/bin/env bats
load helpers
load helpers_rows

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    python3 "$SOURCE/examples/demo/simulate.py" . >/dev/null
    chromdom bin -q --sizes genome.sizes H3K4me3.bed H3K27me3.bed H3K36me3.bed -o counts.crs
    chromdom train -q -k 4 --max-iter 5 -e poisson counts.crs | chromdom decode -q -o bins.crs
    chromdom import -q genes.tsv | chromdom train -q -k 2-3 --restarts 3 -e 'gaussian:H3*' |
        chromdom decode -q | chromdom lrt -q -o genes.crs
    export DEMO=$BATS_FILE_TMPDIR
}

# Domains of 1 to 20 genes, in two states by turns. The second gene is called <script>.
staircase() {
    awk 'BEGIN {
        print "chrom\tstart\tend\tname\tstrand\tstate\tx"
        for (size = 1; size <= 20; size++) for (i = 0; i < size; i++) {
            n++
            printf "chr1\t%d\t%d\t%s\t+\t%d\t%d\n", n * 1000, n * 1000 + 500, (n == 2 ? "<script>" : "g" n), size % 2 + 1, n % 7
        }
    }' | chromdom import -q -o stairs.crs
}

# shows PAGE TEXT...: each text is there, and no number failed to be one.
shows() {
    local page=$1 text
    shift
    for text; do
        grep -qF -- "$text" "$page" || { echo "$page lacks '$text'"; return 1; }
    done
    run ! grep -E "<(svg|rect|path|circle|text) [^>]*[ 'MLHVv-](nan|inf)" "$page"
}

# figures PAGE: their titles.
figures() {
    grep -o '<header><h3>[^<]*' "$1" | cut -d'>' -f 3 | flat
}

@test "report: in a browser it is silent, sorts, searches, saves, and keeps text as text" {
    need_program chromium
    need_program chromedriver
    /usr/bin/python3 -c 'import selenium' 2>/dev/null || skip "python3-selenium is not installed"
    staircase
    table other.tsv 'what n' '<u>cell</u> 1'
    chromdom describe stairs.crs >summary.tsv
    chromdom report stairs.crs summary.tsv other.tsv --gene '<script>' --title '<u>title</u>' -o page.html
    mkdir saved
    /usr/bin/python3 "$SOURCE/tests/browser/check_report.py" page.html saved
}

@test "report: a stream of genes gives its figures, its domains and its commands" {
    chromdom report "$DEMO/genes.crs" -o page.html
    same "$(figures page.html)" "State means|Transitions|Size of each state|States along the chromosomes|\
Locus view|Run sizes|Number of states, by persistence|\
Number of states, by BIC|Best matches in the other models|Convergence|Starts"
    shows page.html 'import genes.tsv' ' kept'
    chromdom segment -q "$DEMO/genes.crs" | chromdom view --no-header -c chrom,start,end,significant >runs.tsv
    shows page.html "<b>$(wc -l <runs.tsv)</b> runs" "<b>$(grep -c '1$' runs.tsv)</b> significant domains"
    same "$(grep -o '<td>chr[0-9:,-]*' page.html | tr -d , | cut -c 5- | sort)" \
        "$(awk '{ print $1 ":" $2 + 1 "-" $3 }' runs.tsv | sort)"
}

@test "report: tested runs stay apart, each with its own q, when the genes between them are dropped" {
    chromdom select -q --where 'state==2' "$DEMO/genes.crs" -o in.crs
    chromdom view --no-header -c domain,size,q in.crs | uniq >domains.tsv
    between "$(wc -l <domains.tsv)" 10 1000
    chromdom report in.crs -o page.html
    shows page.html "<b>$(wc -l <domains.tsv)</b> runs"
    # The cells of a row are its state, place, size, length, score and q.
    same "$(awk -F'<td[^>]*>' '/<td>chr/ { print $4, $7 }' page.html | sort)" \
        "$(awk '{ printf "%d %.3g\n", $2, $3 }' domains.tsv | sort)"
}

@test "report: a user's own significant, score and q are no test" {
    table in.tsv 'chrom start end name state significant score q' \
        'chr1 100 150 a 1 1 9 0.01' 'chr1 200 250 b 2 0 1 0.5' 'chr1 300 350 c 2 0 1 0.5'
    chromdom import -q in.tsv | chromdom report -o page.html
    shows page.html '<b>2</b> runs' 'The largest runs of each state' '<th>length<th>names'
    exits 1 grep -i 'significant domain' page.html
}

@test "report: a model written by hand has its means drawn too" {
    echo '{"format": 1, "states": 2, "initial": [0.5, 0.5], "transition": [[0.9, 0.1], [0.2, 0.8]], "emissions":
           [{"plugin": "bernoulli", "columns": ["a", "b"], "parameters": {"probability": [[0.1, 0.25], [0.7, 0.4]]}}]}' >model.json
    chromdom simulate -q --model model.json -n 100 | chromdom decode -q --model model.json | chromdom report -o page.html
    shows page.html '<title>state 1, b: 0.25<' '<title>state 2, a: 0.70<' '<title>state 2, 1: 0.20<'
}

@test "report: standard input gives the same page, with or without tables" {
    staircase
    chromdom describe stairs.crs >summary.tsv
    chromdom report stairs.crs summary.tsv -o page.html
    chromdom report summary.tsv <stairs.crs | cmp - page.html
    chromdom report -t 1 - summary.tsv <stairs.crs | cmp - page.html
}

@test "report: the tables of the domain analyses are recognised" {
    local in=$DEMO/genes.crs
    for name in summary differences correlations correlation-differences neighbors families histogram; do
        chromdom describe -q -c 'H3*' --table "$name" "$in" >"$name.tsv"
    done
    for name in states sizes marks; do chromdom segment -q --table "$name" "$in" >"segment-$name.tsv"; done
    for name in agreement changes domains; do chromdom compare -q --table "$name" "$in" "$in" >"compare-$name.tsv"; done
    for name in tests null; do chromdom permute -q --stat variance -c rpkm -n 50 --table "$name" "$in" >"permute-$name.tsv"; done
    chromdom cluster -q -k 1-3 -n 3 -c 'H3*' "$in" >gap.tsv
    chromdom enrich -q --terms "$DEMO/terms.gmt" "$in" >terms.tsv
    chromdom report "$in" ./*.tsv -o page.html
    run ! grep -q 'Other tables' page.html
    same "$(figures page.html | cut -d'|' -f 7-)" "Distributions by state|Differences in means|Correlations by state|\
Differences in correlation|Neighbours by distance|Observed against chance|What each state is enriched in|Changes of state|\
Number of states, by persistence|Number of states, by BIC|Best matches in the other models|\
Convergence|Starts|Gaussian and Poisson fits|Number of clusters, by the gap statistic"
    run ! grep -F 'with no number' page.html
    shows page.html 'Changes by domain' 'Domains by state'
}

@test "report: the tables of a regression are recognised, and windows go along the TSS" {
    chromdom tss-window -q --genes "$DEMO/genes.gtf" --flank 800 --step 400 "$DEMO/counts.crs" |
        chromdom join -q "$DEMO/expression.csv" | chromdom join -q "$DEMO/housekeeping.txt" |
        chromdom scale -q --log1p -c rpkm | chromdom train -q -k 2 -e 'regression:rpkm~H3*,housekeeping' --distance 4000 |
        chromdom decode -q -o in.crs
    for name in summary coefficients differences marginal; do
        chromdom regress -q --errors stretches --table "$name" in.crs >"$name.tsv"
    done
    chromdom predict -q --folds 2 --repeats 1 in.crs >folds.tsv
    chromdom describe -q -c 'H3*,rpkm' --by housekeeping in.crs >profiles.tsv
    chromdom report in.crs ./*.tsv -o page.html
    run ! grep -q 'Other tables' page.html
    same "$(figures page.html | cut -d'|' -f 7-13)" "Profiles around the TSS|Distributions by state|Variance explained|\
Coefficients|Differences in coefficients|Each predictor alone|Cross-validation"
    same "$(grep -o '>from the TSS<' page.html | wc -l)" 12 # three marks in four figures
    shows page.html 'state 2, housekeeping=1' 'within about 4 kb'
}

@test "report: bins of several samples get genes, regions and enrichment" {
    chromdom cat -q "a=$DEMO/bins.crs" "b=$DEMO/bins.crs" -o in.crs
    chromdom enrich -q --bed "$DEMO/islands.bed" in.crs >overlap.tsv
    chromdom enrich -q --anchors "$DEMO/genes.bed" in.crs >anchors.tsv
    chromdom report -q in.crs ./*.tsv --genes "$DEMO/genes.gtf" --gene sim0100 --region 2:10,001-50,000 --region chr3 -o page.html
    shows page.html "data-name='Sim0100 in b'" 'chr2:10,001-50,000  ·  40 kb  ·  marks of a' \
        "data-name='chr3 in a'" 'Overlap with annotations' 'Around the anchors' '<b>2</b> samples'
    grep -qE '>(‹ Sim0100|Sim0100 ›)<' page.html
}

@test "report: a locus shows the genes asked for, and each one's state" {
    staircase
    chromdom report stairs.crs --region chr1:4001-10001 -o page.html
    sed -n "/data-name='chr1:4001/p" page.html >pane
    same "$(grep -o '>g[0-9]*<' pane | tr -d '<>' | flat)" 'g4|g5|g6|g7|g8|g9|g10'
    # Three genes of state 2 and four of state 1, at 48 pixels each.
    shows pane "x='104' y='30' width='144' height='18' fill='#e69f00'" "x='248' y='30' width='192' height='18' fill='#0072b2'"
}

@test "report: a gene is found in a text column that the page does not draw" {
    table in.tsv 'chrom start end name alias state x' 'chr1 100 150 a first 1 1' 'chr2 200 250 b second 2 5'
    chromdom import -q in.tsv | chromdom report --gene SECOND -o page.html
    sed -n "/data-name='SECOND'/p" page.html >pane
    shows pane 'chr2:201-201' '>b<' '>x<'
}

@test "report: colours are safe unless the model's are asked for, or a user chose them" {
    printf '1 promoter\n2 mine #123456\n' >labels.txt
    chromdom decode -q --labels labels.txt "$DEMO/genes.crs" -o in.crs
    chromdom report in.crs -o safe.html
    shows safe.html '#cc3311' '#123456'
    run ! grep -q '#ff0000' safe.html
    chromdom report in.crs --colors model -o model.html
    shows model.html '#ff0000' '#123456'
}

@test "report: segments, no states, no coordinates, one record and none all give a page" {
    chromdom segment -q --significant "$DEMO/genes.crs" | chromdom report -o page.html
    shows page.html 'States along the chromosomes' '</b> genes'
    chromdom report "$DEMO/counts.crs" --region chr1 -o page.html
    shows page.html 'The stream has no states' 'Locus view'
    stream one.crs 'state x y' '1 NA 3'
    chromdom report one.crs -o page.html
    shows page.html '<b>1</b> record<' '<b>1</b> run<'
    chromdom select -q --where 'rpkm<0' "$DEMO/genes.crs" | chromdom report -o page.html
    shows page.html '<b>0</b> genes' 'State means'
}

@test "report: many states, sequences and rows stay under 10 MB, and it says what is left out" {
    awk 'BEGIN {
        srand(1); print "chrom\tstart\tend\tname\tstrand\tstate\tx"
        for (c = 0; c < 300; c++) for (i = 0; i < 200; i++)
            printf "c%d\t%d\t%d\tgene_%d_%d\t+\t%d\t%g\n", c, i * 900, i * 900 + 500, c, i, 1 + rand() * 150, rand()
    }' >many.tsv
    chromdom import -q many.tsv -o in.crs
    chromdom describe --table differences in.crs >differences.tsv
    chromdom report in.crs differences.tsv many.tsv many.tsv many.tsv many.tsv many.tsv many.tsv many.tsv -o page.html
    between "$(wc -c <page.html)" 1000000 10000000
    shows page.html '260 shorter sequences are not drawn' 'of the 60,000 rows' 'Only the first 100 rows' 'by rising p'
}

@test "report: the largest runs are listed even when a state first turns up late" {
    # Of 14,000 runs, one is of state 3, two have 50 records, the last 1,000 have 5, and the rest 1.
    awk 'BEGIN {
        print "state\tx"
        for (run = 1; run <= 14000; run++) {
            size = run == 7999 || run == 8000 ? 50 : run > 13000 ? 5 : 1
            for (i = 0; i < size; i++) print (run == 9001 ? 3 : run % 2 + 1) "\t1"
        }
    }' | chromdom import -q | chromdom report -o page.html
    same "$(grep -c '<td class=n>5$' page.html)" 1000
}

@test "report: mistakes are named, and leave no page" {
    local genes=$DEMO/genes.crs bins=$DEMO/bins.crs
    fails 1 'no gene Nope' chromdom report "$genes" --gene Nope -o page.html
    fails 1 'no gene Nope' chromdom report "$bins" --genes "$DEMO/genes.gtf" --gene Nope -o page.html
    fails 2 'give an annotation with --genes' chromdom report "$bins" --gene Sim0100 -o page.html
    fails 2 'is for a stream of bins' chromdom report "$genes" --genes Sim0100 -o page.html
    fails 2 'expected CHROM or CHROM:START-END' chromdom report "$genes" --region chr1:9-1 -o page.html
    fails 1 chr9 chromdom report "$genes" --region chr9 -o page.html
    fails 1 'no records in' chromdom report "$genes" --region chr1:900000000-900000100 -o page.html
    fails 1 absent.tsv chromdom report "$genes" absent.tsv -o page.html
    head -c 9000 "$genes" >cut.crs
    fails 1 cut.crs chromdom report cut.crs -o page.html
    [ ! -e page.html ]
}

@test "report: clusters are shown unasked, and text in place of a number is named" {
    staircase
    chromdom report -q stairs.crs -o plain.html
    run ! grep -F '>cluster<' plain.html
    printf 'k\tlog_w\texpected_log_w\tgap\tse\n1\t3\t4\t1\t0.1\n2\t2\t4\toops\t0.1\n' >gap.tsv
    chromdom cluster -q -k 2 -c x stairs.crs | chromdom report - gap.tsv -o page.html 2>said
    grep -F "1 cell with no number, such as 'oops' in row 2 of gap" said
    shows page.html '>cluster<' '1 cell with no number'
}
