#!/usr/bin/env bats
load helpers
load helpers_tables

genes() {
    table 'chrom start end strand symbol ensembl entrez k4' \
        'chr1 1000 3000 + Actb ENSG01 100000 1' 'chr1 5000 7000 - Sept2 ENSG02 12 2' \
        'chr2 1000 3000 + Sox2 ENSG03 13 3' | chromdom import -q
}

# joined COLUMN FILE [OPTION...]: one column of the genes after the join.
joined() {
    genes | chromdom join "${@:2}" 2>notes | chromdom view | column_of "$1" | xargs
}

# refuses STATUS MESSAGE ARGUMENT...
refuses() {
    genes >genes.crs
    fails "$1" "$2" chromdom join "${@:3}" genes.crs
}

@test "columns join by the ids that match best, and the share is printed" {
    table 'gene rpkm kind' 'Sox2 0.5 tf' 'Actb 9 NA' 'Other 1 x' >in.tsv
    same "$(joined rpkm in.tsv)" '9 NA 0.5'
    grep -q '66.7% of the records joined' notes
    same "$(joined kind in.tsv)" 'NA NA tf'
    same "$(joined k4 in.tsv --unmatched drop)" '1 3'
    same "$(genes | chromdom join -q in.tsv | in_header '.history[1].counts[]')" \
        '{"records joined":2,"records unmatched":1,"ids of the file unused":1}'
    table 'symbol gene_id x' 'Sox2 ENSG01 1' 'old ENSG02 2' >two.tsv
    same "$(joined x two.tsv)" '1 2 NA'
    same "$(joined x two.tsv --key symbol)" 'NA NA 1'
    same "$(joined x two.tsv --id symbol)" 'NA NA 1'
}

@test "joined columns are signal only when asked" {
    table 'gene rpkm k27' 'Sox2 0.5 1' >in.tsv
    same "$(genes | chromdom join -q in.tsv | with_role signal)" k4
    same "$(genes | chromdom join -q --signal 'k*' in.tsv | with_role signal)" 'k4 k27'
    refuses 1 'among the joined columns' --signal k4 in.tsv
}

@test "versions, letter case and spellings of numbers match when unambiguous, and it is said" {
    table 'id x' 'ENSG01.7 1' 'ENSG02.1 2' 'ENSG02.2 3' >in.tsv
    same "$(joined x in.tsv)" '1 NA NA'
    grep -q '1 ids matched without their version' notes
    grep -q '1 ids stay unmatched' notes
    table 'id x' 'ACTB 1' 'SOX2 2' 'Sox2 3' >in.tsv
    same "$(joined x in.tsv)" '1 NA 3'
    grep -q '1 ids matched in other letter case' notes
    table 'id x' '1e+05 1' '13.0 2' >in.tsv
    same "$(joined x in.tsv)" '1 NA 2'
}

@test "two versions are one gene only for accessions" {
    table 'gene k' 'ENSG01.2 1' 'AC004556.1 2' 'NM_01.1 3' | chromdom import -q -o in.crs
    table 'gene x' 'ENSG01.7 1' 'AC004556.3 2' 'NM_01.2 3' >in.tsv
    same "$(chromdom join -q in.tsv in.crs | chromdom view | column_of x | xargs)" '1 NA 3'
}

@test "dates are never guessed, and a repeated id is an error until a rule is given" {
    table 'gene x' '2-Sep 1' 'Actb 2' '1-Mar 3' '1-Mar 4' 'Actb 5' 'Sox2 6' >in.tsv
    refuses 1 "lines 4 and 5: '1-Mar' is repeated in column 'gene'" in.tsv
    same "$(joined x in.tsv --repeated first)" '2 NA 6'
    grep -q "2 ids look like dates.*'2-Sep'" notes
    same "$(joined x in.tsv --repeated last)" '5 NA 6'
    same "$(joined x in.tsv --repeated drop)" 'NA NA 6'
}

@test "no match at all shows an id from each side" {
    table 'gene x' 'FBgn1 1' >in.tsv
    refuses 1 "such as 'FBgn1', matches the stream's 'symbol', such as 'Actb'" in.tsv
    table 'a x' '1 1' >numbers.tsv
    refuses 1 'name it with --key' numbers.tsv
    refuses 1 'numbers.tsv' --key b numbers.tsv
    : >empty.txt
    refuses 1 'holds no ids' empty.txt
    chromdom import -q numbers.tsv -o bare.crs
    fails 1 'the records have no ids' chromdom join in.tsv bare.crs
}

@test "row numbers are never taken for ids" {
    { echo ',gene,x'; echo '0,Sox2,7'; seq -f '%.0f,,0' 20; } >in.csv
    same "$(joined x in.csv)" 'NA NA 7'
}

@test "a name that is taken is an error, but for ids and coordinates" {
    table 'ensembl symbol chrom start k4 x' 'ENSG01 beta c 5 8 9' >in.tsv
    refuses 1 "already has a column 'k4'" in.tsv
    same "$(joined b_k4 in.tsv --prefix b_)" '8 NA NA'
    same "$(genes | chromdom join -q -c x,symbol in.tsv | with_role other)" 'ensembl entrez x symbol_2'
    same "$(cut -f 1,3,4,6 in.tsv | chromdom join -q - genes.crs | with_role other)" 'ensembl entrez x'
    cut -f 1,3 in.tsv >places.tsv
    refuses 1 'no columns to add' places.tsv
}

@test "a stream joins like a table, from a pipe too, and sample by sample" {
    table 'gene x' 'Sox2 0.5' | chromdom import -q -o x.crs
    same "$(joined x x.crs)" 'NA NA 0.5'
    same "$(joined x <(cat x.crs))" 'NA NA 0.5'
    table 'sample gene k' 's A 1' 't A 2' 'u A 3' | chromdom import -q -o in.crs
    table 'sample gene x' 't A 20' 's A 10' >in.tsv
    chromdom import -q in.tsv -o both.crs
    for file in in.tsv both.crs; do
        same "$(chromdom join -q "$file" in.crs | chromdom view | column_of x | xargs)" '10 20 NA'
    done
    table 'sample gene x' 'v A 20' >other.tsv
    fails 1 'no sample of other.tsv' chromdom join other.tsv in.crs
    head -c -5 x.crs >short.crs
    refuses 1 'cut short' short.crs
}

@test "a list of genes gives a 0/1 column, however it was saved" {
    for text in 'Sox2\nActb\nSox2\n' '# mine\r\ngene\r\nSox2 \r\n\r\n"Actb"' '13\n100000\n' \
        '"","x"\n"1","Sox2"\n"2","Actb"\n' 'Sox2\tNM_000001\nActb\tNM_000002\n'; do
        printf '%b' "$text" >stem.cells.txt
        same "$(joined stem stem.cells.txt)" '1 0 1'
    done
    same "$(joined member <(echo Sept2))" '0 1 0'
    table 'Sox2 tf' 'Actb actin' >pairs.tsv
    refuses 1 'has no header line' pairs.tsv
    same "$(joined mine pairs.tsv --format list --name mine)" '1 0 1'
    same "$(joined kind pairs.tsv --names gene,kind)" 'actin NA tf'
    refuses 1 "cannot be called 'k4'" --name k4 stem.cells.txt
}

@test "overlap is judged around the TSS, mirrored on the minus strand" {
    # With a flank of 200, Actb covers 800 to 1200, and Sept2 6800 to 7200.
    table '1 700 800' '1 1200 1300' '1 6700 6800' '1 7200 7300' '2 1000 1001' >outside.bed
    same "$(joined outside outside.bed --flank 200)" '0 0 1'
    table 'chr1 799 801' 'chr1 7199 7200' >inside.txt
    same "$(joined inside inside.txt --flank 200)" '1 1 0'
    same "$(joined outside outside.bed --flank 0)" '0 0 1'
    same "$(joined outside outside.bed)" '1 1 1'
    same "$(joined inside inside.txt --region body)" '0 0 0'
    same "$(joined symbol outside.bed --flank 200 --unmatched drop)" Sox2
    same "$(joined member <(cat inside.txt) --format bed)" '1 1 0'
    refuses 2 'give --format bed' <(cat inside.txt)
}

@test "bins overlap by their own extent" {
    table 'chrom start end x' 'c 0 200 1' 'c 200 400 1' 'c 400 600 1' | chromdom import -q -o bins.crs
    table 'c 399 400' >peak.bed
    same "$(chromdom join -q peak.bed bins.crs | chromdom view | column_of peak | xargs)" '0 1 0'
}

@test "options that do not suit the file are wrong usage" {
    table 'gene x' 'Sox2 1' >in.tsv
    refuses 2 '--flank has no use with in.tsv, which is read as a table' --flank 5 in.tsv
    fails 2 'both be standard input' chromdom join -
    refuses 1 'cannot open absent.tsv' absent.tsv
}

@test "the three published mouse files join into the prepared table's values" {
    need_data
    original=$DATA/mesc_7marks/original
    chromdom import -q "$original/histone_score_mouse.csv.gz" -o marks.crs
    fails 1 'is repeated' chromdom join "$original/generated_gene_mapping.csv.gz" marks.crs
    chromdom join -q --repeated first "$original/generated_gene_mapping.csv.gz" marks.crs |
        chromdom join -q --unmatched drop "$original/gene_expression_mouse.csv.gz" |
        chromdom view --no-header -c Gene,entrezgene,ESC_RPKM,H3K4me3 | sort >ours
    gzip -dc "$DATA/mesc_7marks/genes.mm9.tsv.gz" | sed 1d | cut -f 5,8,9,13 | sort >prepared
    same "$(wc -l <ours)" 17484
    cmp ours prepared
}

@test "a glob takes joined marks along with the stream's own" {
    table 'gene H3K4me3' 'Sox2 4' | chromdom import -q -o in.crs
    table 'gene H3K4me1 rpkm' 'Sox2 9 16' >more.tsv
    same "$(chromdom join -q more.tsv in.crs | chromdom scale --sqrt -c 'H3*' | chromdom view --no-header)" \
        "$(table 'Sox2 2 3 16')"
}

@test "htseq-count's and STAR's rows of unassigned reads are no genes" {
    table 'N_unmapped 70' 'a 1' 'N_x 2' '__no_feature 90' '__alignment_not_unique 80' >counts.txt
    chromdom import --names gene,reads counts.txt -o counts.crs 2>said
    grep -F '2 kept, 3 rows of unassigned reads' said
    same "$(chromdom view --no-header counts.crs | xargs)" 'a 1 N_x 2'
    chromdom join --names gene,again counts.txt counts.crs -o joined.crs 2>said
    grep -F '2 records joined, 3 rows of unassigned reads' said
}
