load helpers
load helpers_domains

# Ten chromosomes of 100 genes. On each, genes 0 to 29 are in state 1, and 0 to 9 significant.
genes() {
    awk -v OFS='\t' 'BEGIN {
        print "chrom", "start", "end", "name", "entrez", "state", "label", "significant", "change", "island"
        for (i = 0; i < 1000; i++) {
            at = i % 100
            print "chr" int(i / 100), at * 10, at * 10 + 5, "g" i, i + 1, 1 + (at >= 30), at < 30 ? "on" : "off",
                at < 10, at < 20 ? "gain" : at < 90 ? "same" : "NA", at == 0
        } }' | import_tested >genes.crs
}

# term NAME CONDITION: the genes i for which the awk condition holds, as lines of gene and term.
term() {
    awk -v name="$1" "BEGIN { for (i = 0; i < 1000; i++) if ($2) print \"g\" i \"\t\" name }"
}

# cells GROUP TERM COLUMN... <TABLE
cells() {
    local table group=$1 term=$2
    table=$(awk -F'\t' -v group="$group" -v term="$term" 'NR == 1 || ($1 == group && $3 == term)')
    for column in "${@:3}"; do column_of "$column" <<<"$table"; done | xargs
}

two_terms() {
    genes
    { term GO:1 'i % 100 == 5'; term GO:2 'i < 30'; } >pairs.tsv
}

same_as_pairs() {
    same "$(chromdom enrich "$@" genes.crs | cut -f 1-3,5-)" \
        "$(chromdom enrich --terms pairs.tsv genes.crs | cut -f 1-3,5-)"
}

# One gene on each chromosome is in state 1 at 30 shifts of 100; thirty in a row fill it at one.
@test "scattered genes count one by one, and a family as one coincidence" {
    two_terms
    chromdom enrich --terms pairs.tsv genes.crs >out.tsv
    same "$(cells 1 GO:1 label genes term_size group_size background expected <out.tsv)" "on 10 10 300 1000 3"
    same "$(cells 1 GO:1 p q <out.tsv)" "5.9049e-06 2.36196e-05"
    same "$(cells 1 GO:2 p q <out.tsv)" "0.01 0.02"
    near "$(cells 1 GO:1 p_genewise <out.tsv)" \
        "$(awk 'BEGIN { p = 1; for (i = 0; i < 10; i++) p *= (300 - i) / (1000 - i); printf "%.12g", p }')" 1e-14
    between "$(cells 1 GO:2 p_genewise <out.tsv)" 0 1e-16
    same "$(cells 2 GO:1 p fold cluster <out.tsv)" "1 0 NA"
}

@test "the tests, tails and corrections can be chosen" {
    two_terms
    enrich() { chromdom enrich --terms pairs.tsv genes.crs "$@"; }
    same "$(enrich --correction bonferroni | cells 1 GO:2 q)" 0.04
    same "$(enrich --alternative less | cells 2 GO:1 p)" 5.9049e-06
    same "$(enrich --alternative two-sided | cells 1 GO:2 p)" 0.02
    # z = 6.5 / sqrt(3 * 0.99 * 0.7) = 4.508
    near "$(enrich --test chisq --alternative two-sided | cells 1 GO:1 p_genewise)" 6.54e-6 1e-8
    same "$(enrich --min-size 11 | column_of term | xargs)" "GO:2 GO:2"
    same "$(enrich --max-size 11 | column_of term | xargs)" "GO:1 GO:1"
    fails 0 "none made" enrich --min-size 100
    cmp <(enrich -t 1) <(enrich -t 7)
}

# The terms have 10, 11 and 12 genes in state 1, and 20, 20 and 10 in state 2.
@test "the 2014 paper's test takes terms with over ten genes in each state, and counts each once" {
    genes
    { term ten 'i >= 20 && i < 50'; term eleven 'i >= 19 && i < 50'; term other 'i >= 18 && i < 40'; } >terms.tsv
    paper() { chromdom enrich --terms terms.tsv --test chisq --alternative two-sided --correction bonferroni "$@" genes.crs; }
    same "$(paper --min-per-group 11 | column_of term | xargs)" "eleven eleven"
    same "$(paper --min-per-group 10 | column_of term | wc -l)" 6
    # z = (12 - 6.6 - 0.5) / sqrt(6.6 * 0.978 * 0.7) = 2.3052, and there are three terms.
    near "$(paper | cells 1 other q_genewise)" 0.06347 1e-4
}

@test "groups and background can be chosen" {
    two_terms
    enrich() { chromdom enrich --terms pairs.tsv genes.crs "$@"; }
    same "$(enrich --by change | cells gain GO:2 label genes group_size background)" "NA 20 200 900"
    same "$(enrich --significant | cells 1 GO:1 group_size background p)" "100 1000 1e-10"
    same "$(enrich --significant | column_of group | xargs)" "1 1"
    same "$(enrich --background annotated | cells 1 GO:1 background)" 39
}

@test "near-duplicate terms share a cluster, and the leaders come first" {
    genes
    { term big 'i % 100 < 12 && i % 2'; term twin 'i % 100 < 10 && i % 2'; term other 'i % 100 == 20'; } >terms.tsv
    chromdom enrich --terms terms.tsv genes.crs | head -4 >out.tsv
    same "$(cut -f 3,15 out.tsv | tail -3 | xargs)" "big 1 other 2 twin 1"
    same "$(chromdom enrich --terms terms.tsv --top 3 genes.crs | column_of term | xargs)" "big other"
    same "$(chromdom enrich --terms terms.tsv --top 1 genes.crs | column_of term)" big
}

@test "tables of genes and terms are read in either order, however they were saved" {
    two_terms
    awk '{ print $2 "\t" $1 }' pairs.tsv | gzip >swapped.gz
    same_as_pairs --terms swapped.gz
    awk 'BEGIN { print "\"\",\"gene\",\"term\"\r" } { print "\"" NR "\",\"" $1 "\",\"" $2 "\"\r" }' pairs.tsv >r.csv
    same_as_pairs --terms r.csv
    awk '{ print substr($1, 2) + 1 ";IEA;" $2 } END { print "77;;" }' pairs.tsv >entrez.csv
    same_as_pairs --terms entrez.csv
    awk '{ all[$1] = all[$1] $2 ", " } END { for (gene in all) print gene "\t" all[gene] }' pairs.tsv |
        sed 's/, $//' >lists.tsv
    same_as_pairs --terms lists.tsv
    grep GO:1 pairs.tsv >one.tsv
    grep GO:2 pairs.tsv >two.tsv
    same_as_pairs --terms one.tsv --terms two.tsv
}

@test "GMT gives terms and their descriptions" {
    two_terms
    printf 'GO:1\tfirst, best\t%s\nGO:2\thttp://example.org\t%s\n' \
        "$(grep GO:1 pairs.tsv | cut -f 1 | paste -s)" "$(grep GO:2 pairs.tsv | cut -f 1 | paste -s)" >sets.gmt
    same_as_pairs --terms sets.gmt
    same_as_pairs --terms <(cat sets.gmt)
    same "$(chromdom enrich --terms sets.gmt genes.crs | column_of name | head -2 | xargs)" "first, best NA"
}

@test "GAF is matched by symbol or id, and NOT leaves a row out" {
    two_terms
    # shellcheck disable=SC2016
    gaf='{ print "DB", id, symbol, $3 ? $3 : "enables", $2, "REF", "IEA", "", "P", "a 5\" name", "", "protein", "taxon:1", "20200101", "DB" }'
    printf 'g99\tGO:1\tNOT|enables\n' | cat pairs.tsv - >rows.tsv
    { echo '!gaf-version: 2.2'; awk -v OFS='\t' "{ id = \"X\" NR; symbol = \$1 } $gaf" rows.tsv; } >symbols.gaf
    awk -v OFS='\t' "{ id = \$1; symbol = \"X\" NR } $gaf" rows.tsv >ids.txt
    same_as_pairs --terms symbols.gaf
    same_as_pairs --terms ids.txt
    fails 0 "1 rows left out for their NOT" chromdom enrich --terms ids.txt genes.crs
    printf 'DB\tX\tg1\n' >>symbols.gaf
    fails 1 "symbols.gaf, line 43: expected GAF's" chromdom enrich --terms symbols.gaf genes.crs
}

@test "lists and columns are terms too" {
    genes
    term x 'i % 100 == 0' | cut -f 1 >first.txt
    paste -sd, first.txt >row.csv
    chromdom enrich --terms first.txt --set row.csv -c island genes.crs >out.tsv
    for name in first row island; do same "$(cells 1 $name genes p <out.tsv)" "10 5.9049e-06"; done
    fails 2 "two gene sets would be called 'first'" chromdom enrich --set first.txt --set first.txt genes.crs
    fails 1 "only 0 and 1" chromdom enrich -c state genes.crs
}

@test "names come from a table or OBO, and an ontology gives genes to ancestors" {
    two_terms
    printf 'kind\tgo\tname\nBP\tGO:1\tone\nBP\tGO:2\ttwo\n' >names.tsv
    printf '%s\n' 'format-version: 1.2' '[Term]' 'id: GO:1' 'name: one' 'is_a: GO:3 ! three' \
        '[Term]' 'id: GO:3' 'name: three' 'relationship: part_of GO:4' 'relationship: regulates GO:5' \
        '[Term]' 'id: GO:4' 'name: four' 'alt_id: GO:2' 'is_a: GO:3' '[Typedef]' 'id: x' 'is_a: GO:5' >go.obo
    enrich() { chromdom enrich --terms pairs.tsv genes.crs "$@"; }
    same "$(enrich --names names.tsv | cells 1 GO:2 name)" two
    same "$(enrich --names go.obo | column_of name | sort -u | LC_ALL=C sort | xargs)" "NA one"
    same "$(enrich --ontology go.obo | cells 1 GO:4 name term_size)" "four 39"
    same "$(enrich --ontology go.obo | column_of term | sort -u | xargs)" "GO:1 GO:2 GO:3 GO:4"
    fails 1 "is no OBO file" enrich --ontology names.tsv
    fails 1 "names none of the terms" enrich --names <(printf 'a\tb\n')
}

@test "enrich tests each sample by itself" {
    two_terms
    chromdom view genes.crs | awk 'NR == 1 { print "sample\t" $0; next } { print "A\t" $0 "\nB\t" $0 }' |
        chromdom import -q | chromdom enrich --terms pairs.tsv >out.tsv
    same "$(cells B:1 GO:1 background p <out.tsv)" "1000 5.9049e-06"
}

@test "enrich names what is wrong with its input" {
    two_terms
    fails 2 "one kind of annotation" chromdom enrich genes.crs
    fails 2 "one kind of annotation" chromdom enrich --terms pairs.tsv --bed x.bed genes.crs
    fails 1 "such as 'Sox2'" chromdom enrich --terms <(printf 'Sox2\tGO:1\n') genes.crs
    fails 1 "names no genes" chromdom enrich --terms /dev/null genes.crs
    fails 1 "neither GAF nor GMT" chromdom enrich --terms <(sed 's/$/\ta\tb/' pairs.tsv) genes.crs
    fails 1 "neither GAF nor GMT" chromdom enrich --terms <(sed 's/^/a\tb\t/' pairs.tsv) genes.crs
    fails 1 "neither GAF nor GMT" chromdom enrich --terms <(sed 's/$/\tGO:3/' pairs.tsv) genes.crs
    cp pairs.tsv pairs.gmt
    fails 1 "third tab-separated column" chromdom enrich --terms pairs.gmt genes.crs
    chromdom segment genes.crs >segments.crs
    fails 1 "leave out segment" chromdom enrich --terms pairs.tsv segments.crs
    { echo x; seq 2000; } | chromdom import -q >many.crs
    fails 1 "more than 1024 values" chromdom enrich --terms pairs.tsv --by x many.crs
    fails 1 "run chromdom lrt" chromdom enrich --terms pairs.tsv --by x --significant many.crs
}

@test "the mouse states have the published functions, and rotated states have none" {
    slow_test
    need_data
    go=$DATA/mouse_annotation/go_BP.symbol.tsv.gz
    chromdom import -q "$DATA/mesc_7marks/genes.mm9.tsv.gz" |
        chromdom train -q -k 3 -e gaussian:H3K4me2,H3K4me3,H3K27me3,H3K9me3,H3K36me3 | chromdom decode >decoded.crs
    chromdom enrich --terms "$go" --names "$DATA/mouse_annotation/go_terms.tsv.gz" --top 3 decoded.crs |
        cut -f 2,4 | tr '\t' ' ' >top.txt
    grep -x 'active RNA processing' top.txt
    grep -x 'non-active system development' top.txt
    grep -x 'null sensory perception of chemical stimulus' top.txt

    chromdom view decoded.crs >decoded.tsv
    column_of state <decoded.tsv >states.txt
    { echo moved; tail -n +5001 states.txt; head -5000 states.txt; } | paste decoded.tsv - |
        chromdom import -q | chromdom enrich --by moved --terms "$go" >moved.tsv
    between "$(column_of q <moved.tsv | sort -g | sed -n 1p)" 0.05 1
}
