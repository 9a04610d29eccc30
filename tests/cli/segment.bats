#!/usr/bin/env bats
load helpers
load helpers_domains

load_table() { tr ' ' '\t' | chromdom import -q -o in.crs; }
plain() { tr '\t' ' '; }
segments() { chromdom segment -q "$@" in.crs | chromdom view | plain; }

tested_genes() {
    tr ' ' '\t' <<'END' | import_tested >in.crs
chrom start end name strand x state label domain q significant
chr1 100 200 a + 1 1 on 1 0.001 1
chr1 300 900 b + 2 1 on 1 0.001 1
chr1 500 600 c + 6 1 on 1 0.001 1
chr1 50 1000 d - NA 2 off 2 0.5 0
chr1 1100 1200 e + 5 1 on 3 0.002 1
chr2 100 200 f + 7 1 on 4 0.9 0
END
}

@test "a segment covers its genes, keeps the tests, and stands in order of start" {
    tested_genes
    same "$(segments)" "chrom start end state label size first_gene last_gene domain q significant
chr1 50 1000 2 off 1 d d 2 0.5 0
chr1 100 900 1 on 3 a c 1 0.001 1
chr1 1100 1200 1 on 1 e e 3 0.002 1
chr2 100 200 1 on 1 f f 4 0.9 0"
}

@test "--significant, --members and means" {
    tested_genes
    same "$(segments --significant --members -c x | cut -d' ' -f12-)" $'genes x\na,b,c 3\ne 5'
    same "$(segments -c x | cut -d' ' -f12 | xargs)" "x NA 3 5 7"
    same "$(segments --id start --members | cut -d' ' -f12 | xargs)" "genes 50 100,300,500 1100 100"
}

@test "two tested runs stay apart when the genes between them are dropped" {
    tested_genes
    same "$(chromdom select -q --where 'state==1' in.crs | chromdom segment | chromdom view | column_of size | xargs)" "3 1 1"
}

@test "the tables of domains per state" {
    tested_genes
    same "$(chromdom segment --significant --table states in.crs | tail -n +2 | plain)" \
        "NA 1 on 3 5 2 4 1 2 2 3 chr1:101-900 a c
NA 2 off 1 1 0 0 NA NA NA NA NA NA NA
NA all NA 4 6 2 4 1 2 2 3 chr1:101-900 a c"
    same "$(chromdom segment --table sizes in.crs | tail -n +2 | plain)" $'NA 1 on 1 2\nNA 1 on 3 1\nNA 2 off 1 1'
    # var(c(1, 2, 6, 5, 7)) is 6.7
    same "$(chromdom segment --table marks -c x in.crs | tail -n +2 | plain)" $'NA 1 on x 5 4.2 6.7\nNA 2 off x 0 NA NA'
}

@test "runs end at gaps between bins, at missing states and between samples" {
    load_table <<'END'
sample chrom start end state
A chr1 0 200 1
A chr1 200 400 1
A chr1 600 800 1
A chr1 800 1000 NA
A chr1 1000 1200 1
B chr1 1200 1400 1
END
    same "$(segments | tail -n +2)" $'A chr1 0 400 1 2\nA chr1 600 800 1 1\nA chr1 1000 1200 1 1\nB chr1 1200 1400 1 1'
    chromdom segment in.crs -o out.crs 2>said
    grep -F '1 records with no state' said
    same "$(chromdom segment -q --table states in.crs | column_of runs | xargs)" "3 3 1 1"
}

@test "random runs across many blocks equal those that awk finds" {
    awk -v OFS='\t' 'BEGIN { srand(1); print "chrom", "start", "end", "state"
        for (i = 0; i < 60000; i++) { if (i < 30000 || i > 50000) state = 1 + int(rand() * 3)
            print "chr1", 200 * i, 200 * i + 200, state } }' >bins.tsv
    chromdom import -q bins.tsv -o in.crs
    same "$(segments | tail -n +2)" "$(awk 'NR > 1 { if (size && $4 != state) { print $1, start, $2, state, size; size = 0 }
        if (!size++) start = $2; state = $4 } END { print $1, start, $3, state, size }' bins.tsv)"
}

@test "a table with no coordinates, and --by" {
    load_table <<<$'x group\n0.5 2\n1 2\n2 1'
    same "$(segments --by group)" $'first_record state size\n1 2 2\n3 1 1'
    fails 1 "holds 0.5" chromdom segment --by x in.crs
    fails 1 decode chromdom segment in.crs
    fails 1 "run chromdom lrt" chromdom segment --by group --significant in.crs
    fails 1 "no names to list" chromdom segment --by group --members in.crs
}

@test "empty input gives no segments, and misuse a message" {
    tested_genes
    same "$(chromdom select -q --where 'x>99' in.crs | chromdom segment | chromdom view | wc -l)" 1
    chromdom segment in.crs -o segments.crs
    fails 1 "segments already" chromdom segment segments.crs
    fails 2 "of their own" chromdom segment -c q in.crs
    fails 2 "add nothing" chromdom segment --table states --members in.crs
}

@test "bins with a label but no state make segments, which stay out of tracks and tables" {
    load_table <<'END'
chrom start end state label
chr1 0 200 NA no-data
chr1 200 400 NA no-data
chr1 400 600 1 on
END
    same "$(segments | tail -n +2)" $'chr1 0 400 NA no-data 2\nchr1 400 600 1 on 1'
    same "$(chromdom segment in.crs | chromdom view --format segments | plain)" "chr1 400 600 E1"
    same "$(chromdom segment -q --table states in.crs | column_of runs | xargs)" "1 1"
}
