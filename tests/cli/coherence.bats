load helpers
load helpers_domains

# Eight genes, of which the first three are a significant domain, and the last is one too.
small() {
    tr ' ' '\t' <<END | import_tested
chrom start end name x y state domain significant
chr1 10 15 a 1 5 1 1 1
chr1 20 25 b 2 NA 1 1 1
chr1 30 35 c 3 7 1 1 1
chr1 40 45 d 10 5 2 2 0
chr2 10 15 e 0 5 1 3 0
chr2 20 25 f 4 5 2 4 0
chr2 30 35 g 8 5 2 4 0
chr3 10 15 h 100 5 1 5 1
END
}

# The runs of three are a-c, b-d and e-g; x varies by 1, 19 and 16 in them, and y by 2, 2 and 0.
@test "the paper's null has runs that stay inside a chromosome" {
    small | chromdom permute -c x,y -n 6000 >tests.tsv
    same "$(head -1 tests.tsv | xargs)" "name observed expected p expected_anywhere p_anywhere"
    same "$(column_of observed <tests.tsv | xargs)" "1 2"
    near "$(column_of expected_anywhere <tests.tsv | head -1)" 12 0.4
    near "$(column_of p_anywhere <tests.tsv | head -1)" 0.333 0.025
    same "$(column_of p_anywhere <tests.tsv | tail -1)" 1
    same "$(small | chromdom permute -c x --table null | column_of value_anywhere | sort -nu | xargs)" "1 16 19"
}

# State 1 has the values 0, 1, 2, 3 and 100. Those of state 2 lie at its quantiles 5/6, 1/6 and 1/2, so
# the circle becomes 1 2 3 100 0 0 2 100, with eight runs of three.
@test "the default null rotates the domains, and brings the values to their state" {
    small | chromdom permute -c x --table null | column_of value >draws.txt
    same "$(awk '{ printf "%.1f\n", $1 }' draws.txt | sort -nu | xargs)" "1.0 1.3 3169.0 3234.3 3236.3 3268.0 3333.3"
    near "$(small | chromdom permute -c x -n 6000 | column_of p)" 0.125 0.015
}

# domains GENES COLUMNS: runs of 12 and of 1 to 3 genes, in two states. The long ones are significant.
# The columns x1 and on depend only on the state, and `real` also on the run.
domains() {
    awk -v OFS='\t' -v genes="$1" -v columns="$2" 'BEGIN {
        srand(1); printf "chrom\ttss\tname\tstate\tdomain\tsignificant\treal"
        for (c = 1; c <= columns; c++) printf "\tx%d", c
        for (i = 0; i < genes; i++) {
            if (--left <= 0) { state = ++run % 2; long = rand() < 0.1; left = long ? 12 : 1 + int(3 * rand()); own = rand() }
            printf "\nchr1\t%d\tg%d\t%d\t%d\t%d\t%.3f", i, i, state + 1, run, long, 3 * state + rand() + 2 * (long ? own : rand())
            for (c = 1; c <= columns; c++) printf "\t%.3f", 3 * state + (1 + state) * rand()
        }
        print "" }' | import_tested
}

@test "what depends only on the state validates no domain, though it does under the paper's null" {
    domains 1500 40 >in.crs
    chromdom permute -c 'x*' -n 99 in.crs >out.tsv
    between "$(column_of p <out.tsv | awk '$1 <= 0.05' | wc -l)" 0 5
    same "$(column_of p_anywhere <out.tsv | sort -u)" 0.01
    between "$(chromdom permute -c real -n 299 in.crs | column_of p)" 0 0.02

    chromdom view in.crs >in.tsv
    paste <(column_of name <in.tsv) <(column_of state <in.tsv) <(column_of domain <in.tsv) | awk -v OFS='\t' '{
        print $1, "T" $2 int(3 * rand()) >"of-states.tsv"; print $1, "T" $2 $3 % 3 >"of-runs.tsv" }'
    chromdom permute --stat kappa --terms of-states.tsv -n 99 in.crs >out.tsv
    between "$(column_of p <out.tsv)" 0.03 1
    same "$(column_of p_anywhere <out.tsv)" 0.01
    same "$(chromdom permute --stat kappa --terms of-runs.tsv -n 99 in.crs | column_of p)" 0.01
}

@test "the null table holds the draws behind p" {
    small >small.crs
    low=$(chromdom permute -c x -n 99 --table null small.crs | awk 'NR > 1 && $4 <= $2' | wc -l)
    near "$(chromdom permute -c x -n 99 small.crs | column_of p)" "$((low + 1))e-2" 1e-9
    cmp <(chromdom permute --table null -t 1 small.crs) <(chromdom permute --table null -t 7 small.crs)
}

# a and c agree on T1, T4 and T5 of five terms, and say "member" 4 times in 10:
# (0.6 - 0.52) / (1 - 0.52). b has no term, and nobody here has T5.
@test "kappa has all terms of the file as subjects, and genes with terms as raters" {
    printf '%s\t%s\n' a T1 a T2 c T1 c T3 d T4 e T4 f T1 stranger T5 >terms.tsv
    near "$(small | chromdom permute --stat kappa --terms terms.tsv | column_of observed)" 0.1666667 1e-6
    { printf 'gene\tterm\n'; cat terms.tsv; } >titled.tsv
    near "$(small | chromdom permute --stat kappa --terms titled.tsv | column_of observed)" 0.1666667 1e-6
}

@test "each sample is tested by itself" {
    small | chromdom view | awk 'NR == 1 { print "sample\t" $0; next } { print "A\t" $0 "\nB\t" $0 }' |
        import_tested | chromdom permute -c x >tests.tsv
    same "$(column_of name <tests.tsv | xargs)" "A:x B:x"
    near "$(column_of p_anywhere <tests.tsv | tail -1)" 0.333 0.06
}

@test "permute says what it lacks" {
    small >small.crs
    printf 'x\n1\n2\n' | chromdom import -q >plain.crs
    fails 1 "chromdom lrt first" chromdom permute plain.crs
    chromdom segment small.crs >segments.crs
    fails 1 "no segment in between" chromdom permute segments.crs
    fails 2 "needs --terms" chromdom permute --stat kappa small.crs
    fails 2 "takes no --terms" chromdom permute --terms terms.tsv small.crs
    chromdom select --where 'significant==0' small.crs >none.crs
    fails 0 "no significant domain" chromdom permute none.crs
    same "$(chromdom permute -c x none.crs | tail -1 | xargs)" "x NA NA NA NA NA"
}

@test "p is calibrated on columns that drift along the genome with no regard to the domains" {
    awk -v OFS='\t' 'BEGIN {
        srand(1); printf "chrom\tstart\tend\tdomain\tsignificant"
        for (c = 1; c <= 300; c++) printf "\tx%d", c
        for (i = 0; i < 600; i++) {
            printf "\nchr%d\t%d\t%d\t%d\t%d", i / 200, i, i + 1, i / 5, int(i / 5) % 8 == 0
            for (c = 1; c <= 300; c++) printf "\t%.2f", x[c] = 0.8 * x[c] + rand() - 0.5
        }
        print "" }' | import_tested | chromdom permute -c 'x*' -n 199 | column_of p >p.txt
    between "$(awk '$1 <= 0.05' p.txt | wc -l)" 4 27
    between "$(awk '$1 <= 0.5' p.txt | wc -l)" 124 176
}

@test "the mouse domains are coherent in marks, expression and function" {
    slow_test
    need_data
    marks=H3K4me2,H3K4me3,H3K27me3,H3K36me3,H3K9me3
    chromdom import -q "$DATA/mesc_7marks/genes.mm9.tsv.gz" | chromdom train -q -k 3 -e gaussian:$marks |
        chromdom decode | chromdom lrt --test chisq | chromdom scale --log1p -c ESC_RPKM >tested.crs
    chromdom permute -c $marks,ESC_RPKM tested.crs >tests.tsv
    chromdom permute --stat kappa -n 200 --terms "$DATA/mouse_annotation/go_BP.symbol.tsv.gz" tested.crs >>tests.tsv
    while read -r name observed expected tolerance low high; do
        read -r -a ours < <(grep "^$name" tests.tsv)
        near "$(awk -v a="${ours[1]}" -v b="$observed" 'BEGIN { print a / b }')" 1 0.005 # three digits
        near "$(awk -v a="${ours[4]}" -v b="$expected" 'BEGIN { print a / b }')" 1 "$tolerance"
        between "${ours[5]}" "$low" "$high"
    done <<END
H3K4me2 5.16e7 1.17e8 0.02 0 0.001
H3K4me3 5.89e8 1.15e9 0.02 0 0.001
H3K27me3 1.08e8 2.02e8 0.02 0 0.001
H3K36me3 4.06e7 4.78e7 0.02 0.003 0.03
H3K9me3 3.98e7 2.1e6 0.15 0.99 1
ESC_RPKM 1.146 2.70 0.02 0 0.001
kappa 0.398 0.209 0.02 0 0.005
END
}

@test "the default domains of the mouse and of human cells beat the null that keeps the states" {
    need_data
    slow_test
    tested() {
        chromdom import -q "$DATA/$1" | chromdom train -q -k 3 -e "gaussian:$2" | chromdom decode -q |
            chromdom lrt -q | chromdom scale -q --log1p -c '*RPKM'
    }
    tested mesc_7marks/genes.mm9.tsv.gz H3K4me2,H3K4me3,H3K27me3,H3K36me3,H3K9me3 >mouse.crs
    between "$(chromdom permute -c ESC_RPKM mouse.crs | column_of p)" 0 0.05
    between "$(chromdom permute --stat kappa -n 199 --terms "$DATA/mouse_annotation/go_BP.symbol.tsv.gz" mouse.crs | column_of p)" 0 0.005
    between "$(tested human_3cells/genes.hg19.tsv.gz 'H1_H*' | chromdom permute -c H1_RPKM | column_of p)" 0 0.05
}
