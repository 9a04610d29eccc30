#!/usr/bin/env bats
# bin --cells: groups of single cells as samples.
load helpers
load bin_helpers

A=AAACGAAT C=CCCTGATG G=GGGTCACA

# Cell A has 2 fragments in the first bin, C one in each, and G one in the second.
before_test() {
    rows "chr1 10 90 $A-1 1" "chr1 20 90 $A-1 3" "chr1 10 90 $C-1 1" "chr1 210 290 $C-1 1" \
        "chr1 210 290 $G-1 1" >k4.tsv
    rows "chr1 210 290 $A-1 1" "chr1 10 90 $C-1 1" >other.tsv
    rows "$A-1 T" "$C-1 B" >cells
}

design() {
    chromdom bin -q "$@" | chromdom view --format design | tr '\t' ' '
}

@test "each group of cells is a sample, and other reads are counted by reason" {
    rows 'chr1 10 90' >>k4.tsv
    same "$(binned --cells cells k4.tsv other.tsv)" '2,0 0,1 1,1 1,0'
    said 'k4.tsv: 4 kept, 1 without a barcode, 1 of unlisted cells'
    same "$(design --cells cells k4.tsv)" "$(printf '%s\n' 'sample condition group' 'T T T' 'B B B')"
    same "$(binned --cells cells - <k4.tsv)" '2 0 1 1'
    same "$(chromdom bin -q --cells cells k4.tsv | chromdom view --format header |
        jq -c '.columns[2].attributes | [.library_size, .duplicates, .fragment_length]')" '[[2,2],[0.5,0],[75,80]]'
}

@test "tables of cells are read as the usual tools write them" {
    for table in \
        "Barcode,Graph-based|$A-1,T|$C-1,B" \
        "\"\",\"x\"|\"$A-1\",\"T\"|\"$C-1\",\"B\"" \
        "\"x\"|\"$A-1\" \"T\"|\"$C-1\" \"B\"" \
        "\"orig.ident\" \"cell_id\" \"seurat_clusters\"|\"$A-1\" \"pbmc\" \"_cell_0\" \"T\"|\"$C-1\" \"pbmc\" \"_cell_1\" \"B\"" \
        "\"\",\"V1\",\"V2\"|\"1\",\"$A-1\",\"T\"|\"2\",\"$C-1\",\"B\"" \
        ",Sample,nFrags,Clusters|pbmc#$A-1,pbmc,2,T|pbmc#$C-1,pbmc,2,B" \
        ",n_genes,leiden|$A,5,T|$C,6,B|$G,7," \
        "cluster;barcode|T;$A|B;$C|NA;$G"; do
        echo "$table"
        tr '|' '\n' <<<"$table" >table.csv
        same "$(binned --cells table.csv k4.tsv)" '2 0 1 1'
        same "$(design --cells table.csv k4.tsv | cut -d' ' -f1 | xargs)" 'sample T B'
    done
    rows 'barcode depth kind' "$A 1 T" "$C 2 B" >cells
    fails 1 'with --by; it has barcode, depth, kind' chromdom bin --cells cells k4.tsv
    same "$(binned --cells cells --by Kind k4.tsv)" '2 0 1 1'
}

@test "barcodes that cannot be matched are errors" {
    rows "$A-2 T" >wells
    fails 1 "none of the barcodes of wells: it has such as $A, and they are like $A-2" chromdom bin --cells wells k4.tsv
    rows "$A-1_1 T" "$A-1_2 B" >merged
    fails 1 'by a column called sample' chromdom bin --cells merged k4.tsv
    rows "$A T" "$A-1 B" >twice
    fails 1 "twice, line 2: $A is in both" chromdom bin --cells twice k4.tsv
    sam '0 chr1 1 50M' >bulk.sam
    fails 1 'bulk.sam has no cell barcodes' chromdom bin --cells cells bulk.sam
    fails 1 'needs reads or fragments' chromdom bin --cells cells --format peaks k4.tsv
    fails 1 'lists no cells' chromdom bin --cells /dev/null k4.tsv
}

@test "with a sheet, each sample's groups are samples with its design, and controls stay whole" {
    rows 'chr1 0 50 r 60 +' >input.bed
    rows 'sample condition mark file control' 's1 wt K4 k4.tsv input.bed' 's2 ko K4 other.tsv input.bed' >sheet
    rows 'barcode orig.ident cluster' "$A-1_1 s1 T" "$C-1_1 s1 B" "$A-1_2 s2 B" "$A-1_3 s3 B" >seurat
    rows "s1#$A-1 T" "s1#$C-1 B" "s2#$A-1 B" >archr
    for cells in seurat archr; do
        same "$(binned --sheet sheet --cells $cells)" '2,1 0,0 1,1 1,0 0,1 1,0'
        same "$(design --sheet sheet --cells $cells | xargs)" \
            'sample condition group cells_of s1_T wt T s1 s1_B wt B s1 s2_B ko B s2'
    done
    chromdom bin -q --sheet sheet --cells seurat --sample s1 -o 1.crs
    chromdom bin -q --sheet sheet --cells seurat --sample s2 -o 2.crs
    for format in tsv design; do
        same "$(chromdom cat -q 1.crs 2.crs | chromdom view --format $format)" \
            "$(chromdom bin -q --sheet sheet --cells seurat | chromdom view --format $format)"
    done
    same "$(binned --cells archr --sample s2 other.tsv)" '0 1'
}

@test "marks may have cells of their own, and samples may share a library" {
    rows 'barcode mark group' "$A K4 T" "$C K4 B" "$A K27 B" >by_mark
    same "$(binned --cells by_mark K4=k4.tsv K27=other.tsv)" '2,NA 0,NA 1,0 1,1'
    rows 'barcode sample group' "$A d1 T" "$C d2 T" >pooled
    same "$(design --cells pooled k4.tsv | xargs)" 'sample condition group cells_of d1_T T T d1 d2_T T T d2'
    rows 'sample mark file' 'd1 K4 k4.tsv' 'd2 K4 k4.tsv' >sheet
    same "$(binned --cells pooled --sheet sheet)" '2 0 1 1'
    same "$(grep -c '^chromdom bin: k4.tsv' said)" 1
}

@test "SAM, BAM and CRAM give each group what its own reads give" {
    random_sam 24000 5 1 | awk -v OFS='\t' '/^@/ { print; next } { cell = substr($1, 2) % 7
        if (substr($1, 2) % 11 == 0) $2 += 1024
        print $0, "XB:B:s,1,2", "XZ:Z:CB:Z:cell1", "NM:i:300" (cell ? "\tCB:Z:cell" cell : "") }' >all.sam
    samtools view -b all.sam -o all.bam
    samtools view -C --output-fmt-option no_ref=1 all.sam -o all.cram
    rows 'cell1 x' 'cell2 x' 'cell3 y' 'cell4 x' >cells
    grep -E '^@|cell[124]$' all.sam | grep -E $'^@|\tCB' | chromdom bin -q --sample x K4=- -o x.crs
    grep -E '^@|cell3$' all.sam | chromdom bin -q --sample y K4=- -o y.crs
    chromdom cat -q x.crs y.crs -o apart.crs
    for file in all.sam all.bam all.cram; do
        chromdom bin -q --cells cells K4=$file -o whole.crs
        cmp <(chromdom view whole.crs) <(chromdom view apart.crs)
        same "$(library_sizes K4 <whole.crs)" "$(library_sizes K4 <apart.crs)"
    done
}
