load helpers
load helpers_rows

states() {
    stream states.crs 'sample chrom start end state label x' \
        'A chr1 0 200 1 promoter 1.5' 'A chr1 200 400 1 promoter 1.5' 'A chr1 400 600 2 2 NA' \
        'A chr1 800 1000 2 2 3' 'A chr2 0 200 2 2 3' 'B chr1 0 200 NA NA 0' 'B chr1 200 400 2 2 -2'
}

@test "tsv gives back what was imported, at any number of threads" {
    many_bins bins.crs 20000
    for threads in 1 2 7; do
        chromdom view -t $threads bins.crs | cmp - <(chromdom view bins.crs)
    done
    paste bins.crs.tsv <(chromdom view bins.crs) |
        awk '{ for (i = 1; i <= 5; i++) if ($i != $(i + 5)) exit 1 } END { exit NR != 40001 }'
}

@test "many short sequences keep their order across threads" {
    seq 5000 | awk 'BEGIN { print "chrom\tstart\tend\tx" } { print "c" $1 "\t0\t5\t" $1 }' >short.tsv
    chromdom import -q short.tsv | chromdom view -t 7 | cmp - short.tsv
}

@test "sample and chromosome come first, and -c names exactly what is printed" {
    states
    same "$(chromdom view --sample B states.crs | flat)" \
        'sample chrom start end state label x|B chr1 0 200 NA NA 0|B chr1 200 400 2 2 -2'
    same "$(chromdom view --sample B -c x,chrom,sample states.crs | flat)" 'x chrom sample|0 chr1 B|-2 chr1 B'
    stream plain.crs 'a b' '1 2'
    same "$(chromdom view plain.crs | flat)" 'a b|1 2'
    fails 1 "no sample is named 'C'" chromdom view --sample C states.crs
    fails 1 'no named samples' chromdom view --sample C plain.crs
    fails 1 "no column matches 'y'" chromdom view -c y plain.crs
}

@test "csv keeps formulas text and numbers numbers" {
    printf '%s\n' 'name,strand,=x' '=1+1,-,-5' '@SUM(A1),+,-0.5' '"a,""b""",-,1' '-2+3,+,2' '"x;=1",+,3' |
        chromdom import -q -o text.crs
    same "$(chromdom view --format csv text.crs)" "name,strand,\"'=x\"
\"'=1+1\",-,-5
\"'@SUM(A1)\",+,-0.5
\"a,\"\"b\"\"\",-,1
\"'-2+3\",+,2
\"x;=1\",+,3"
}

@test "a tab inside text does not break a row" {
    printf 'name,x\n"a\tb",1\n' | chromdom import -q -o tab.crs
    same "$(chromdom view tab.crs | tail -1)" $'"a\tb"\t1'
}

@test "bed has six columns that bedtools reads, and -c adds more" {
    printf 'chrom\tstart\tend\tname\tstrand\tx\nchr1\t5\t50\ta b\t-\t2\nchr1\t100\t150\tc\t.\tNA\n' |
        chromdom import -q -o genes.crs
    same "$(chromdom view --format bed -c x genes.crs | flat)" 'chr1 5 50 a_b 0 - 2|chr1 100 150 c 0 . NA'
    same "$(chromdom view --format bed --track-name 'a"b' genes.crs | head -1)" 'track name="a_b"'
    need_program bedtools
    same "$(chromdom view --format bed genes.crs | bedtools merge -d 50 | flat)" 'chr1 5 150'
}

@test "dense merges touching runs, and each sample has its track line" {
    states
    same "$(chromdom view --format dense states.crs | cut -f1-8 | flat)" \
        'track name="A" description="A" visibility=1 itemRgb="On"|chr1 0 400 1_promoter 0 . 0 400|chr1 400 600 2 0 . 400 600|chr1 800 1000 2 0 . 800 1000|chr2 0 200 2 0 . 0 200|track name="B" description="B" visibility=1 itemRgb="On"|chr1 200 400 2 0 . 200 400'
    same "$(chromdom view --format dense states.crs | sed -n 2p | cut -f9)" 255,0,0
    same "$(chromdom view --format segments --sample B states.crs | flat)" 'chr1 200 400 E2'
    same "$(chromdom view --format segments --track-name run states.crs | grep track | flat)" \
        'track name="A_run"|track name="B_run"'
}

@test "bedgraph merges equal values and leaves out missing ones" {
    states
    same "$(chromdom view --format bedgraph --sample A states.crs | flat)" \
        'chr1 0 400 1.5|chr1 800 1000 3|chr2 0 200 3'
    same "$(chromdom view --format bedgraph states.crs | grep track | flat)" \
        'track name="A_x" type=bedGraph|track name="B_x" type=bedGraph'
}

@test "a folder gets a file for each sample, whose name cannot lead out of it" {
    stream two.crs 'sample chrom start end x y' '../up chr1 0 200 1 2' 'B chr1 0 200 3 4'
    chromdom view --format bedgraph two.crs -o tracks/
    same "$(find . -name '*.bedgraph' | LC_ALL=C sort | flat)" \
        './tracks/B_x.bedgraph|./tracks/B_y.bedgraph|./tracks/_._up_x.bedgraph|./tracks/_._up_y.bedgraph'
    same "$(flat <tracks/B_y.bedgraph)" 'chr1 0 200 4'
    stream clash.crs 'sample chrom start end x' 'a/b chr1 0 200 1' 'a_b chr1 0 200 3'
    fails 1 'two files would be named a_b.bed' chromdom view --format bed clash.crs -o clash/
}

@test "pyBigWig reads every value of a bigWig" {
    /usr/bin/python3 -c 'import pyBigWig' || skip 'pyBigWig is not installed'
    many_bins bins.crs 9000
    stream third.crs 'chrom start end n x' 'chr1 0 200 NA 0' 'chr3 0 200 1 0' 'chr4 400 600 2 0' 'chr5 0 200 3 0'
    for name in bins third; do
        chromdom view --format bigwig -c n $name.crs >n.bw
        /usr/bin/python3 -c '
import pyBigWig
track = pyBigWig.open("n.bw")
for name in track.chroms():
    for interval in track.intervals(name) or []:
        print("%s\t%d\t%d\t%g" % (name, *interval))' | cmp - <(chromdom view --format bedgraph -c n $name.crs)
    done
}

@test "a cut stream or a full disk leaves no track, and an older one stays" {
    many_bins bins.crs 9000
    head -c -20 bins.crs >cut.crs
    echo older >x.bw
    for format in tsv header bed bedgraph bigwig; do
        options=(-c x)
        [ $format != header ] || options=()
        fails 1 'cut short' chromdom view --format $format "${options[@]}" cut.crs -o x.bw
    done
    fails 1 'cut short' chromdom view --format bigwig cut.crs -o tracks/
    fails 1 'too large' bash -c 'ulimit -f 20; chromdom view --format bigwig -c x bins.crs -o x.bw'
    fails 1 'No space' chromdom view bins.crs -o /dev/full
    same "$(cat x.bw)" older
    [ ! -e tracks ]
}

@test "what a track cannot show is refused with the reason" {
    states
    stream genes.crs 'chrom start end name x y z' 'chr1 0 500 a 1 NA Inf' 'chr1 400 900 b 2 NA 1'
    stream plain.crs 'a b' '1 2'
    stream huge.crs 'chrom start end x y' 'chr1 0 10 NA 1e300' 'chr1 5000000000 5000000010 1 NA'
    fails 1 'overlap at chr1:400' chromdom view --format bedgraph -c x genes.crs
    fails 1 'z is infinite' chromdom view --format bedgraph -c z genes.crs
    fails 1 'cannot be empty' chromdom view --format bigwig -c y genes.crs
    fails 1 'z is infinite' chromdom view --format bedgraph -c y,z genes.crs -o tracks/
    [ ! -e tracks ]
    fails 1 'limit of 2^32' chromdom view --format bigwig -c x huge.crs
    fails 1 'too large for bigWig' chromdom view --format bigwig -c y huge.crs
    fails 2 'one of the 2 columns' chromdom view --format bigwig huge.crs
    fails 2 'one of the 2 samples' chromdom view --format bigwig states.crs
    fails 1 'needs chrom, start and end' chromdom view --format bed plain.crs
    fails 1 'run decode' chromdom view --format dense genes.crs
    fails 1 'carries no model' chromdom view --format model genes.crs
    fails 2 'no columns to choose' chromdom view --format dense -c x states.crs
    fails 2 'for tsv and csv' chromdom view --format bed --no-header states.crs
    fails 2 'no track line' chromdom view --track-name a states.crs
}

@test "a stream with no records gives a header, an empty track or a message" {
    states
    chromdom select --where 'x>9' states.crs -o none.crs
    same "$(chromdom view none.crs | flat)" 'sample chrom start end state label x'
    same "$(chromdom view --format bed none.crs)" ''
    fails 1 'no records' chromdom view --format bigwig none.crs
    fails 1 'no records' chromdom view --format bed none.crs -o tracks/
}

@test "TSV under another format's name gets a warning" {
    stream in.crs 'chrom start end x' 'c 0 5 1'
    fails 0 'out.bw gets TSV' chromdom view in.crs -o out.bw
    same "$(chromdom view --format csv in.crs -o out.csv 2>&1)" ''
}

@test "fits is the model's table of BIC by states" {
    seq 200 | awk 'BEGIN { print "x"; srand(1) } { print ($1 > 100) * 50 + rand() + rand() }' |
        chromdom import -q | chromdom train -q -k 1-3 -e gaussian:x -o trained.crs
    chromdom view --format fits trained.crs >fits.tsv
    same "$(cut -f 1,5,9 fits.tsv | xargs)" 'states held_out chosen 1 NA 0 2 NA 1 3 NA 0'
    near "$(column_of bic <fits.tsv | sed -n 2p)" "$(chromdom view --format model trained.crs | jq .bic)" 1e-5
}
