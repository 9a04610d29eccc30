#!/usr/bin/env bats
load helpers

# ramp CHROMOSOME LENGTH...: bins of 100 bases, whose column x counts them from 0 on each chromosome.
ramp() {
    printf '%s\t%s\n' "$@" >sizes
    awk -v OFS='\t' '{ for (at = 0; at < $2; at += 100) print $1, at, at + 100, at / 100 }' sizes >x.bedGraph
    chromdom bin -q --width 100 --sizes sizes x=x.bedGraph y=x.bedGraph -o bins.crs
}

# Standard input with tabs for its spaces, and spaces for its tildes.
tabs() { tr ' ~' '\t '; }

# windows GENES OPTION...: the records of column x, without header or second id, separated by spaces.
windows() {
    chromdom tss-window -q -c x --genes "$@" bins.crs | chromdom view |
        awk 'NR == 1 { second = $NF ~ /_(id|name)$/; next } { NF -= second; $1 = $1; print }' FS='\t'
}

names() { windows "$@" | cut -d' ' -f4 | xargs; }

@test "the minus strand mirrors the plus strand, from 5' to 3'" {
    ramp chr1 10000
    tabs >genes.bed <<<$'chr1 1000 3000 minus 0 -\nchr1 1000 3000 plus 0 +'
    same "$(windows genes.bed --flank 200)" "chr1 1000 3000 plus + 1000 9.5
chr1 1000 3000 minus - 2999 29.5"
    same "$(windows genes.bed --flank 200 --step 100)" "chr1 1000 3000 plus + 1000 8 9 10 11
chr1 1000 3000 minus - 2999 31 30 29 28"
}

@test "bins are weighted by their overlap with the window" {
    ramp chr1 10000
    tabs >genes.bed <<<'chr1 1025 3000 a 0 +'
    same "$(windows genes.bed --flank 50)" "chr1 1025 3000 a + 1025 9.75"
}

@test "windows have names that globs and --where can use" {
    ramp chr1 10000
    tabs >genes.bed <<<$'chr1 1000 3000 a 0 +\nchr1 5000 6000 b 0 +'
    chromdom tss-window -q --genes genes.bed --flank 200 --step 200 bins.crs -o genes.crs
    same "$(chromdom view genes.crs | head -1 | cut -f7- | xargs)" "x_-200 x_0 y_-200 y_0"
    same "$(chromdom select -q --where 'x_-200>10' -c 'y_*' genes.crs | chromdom view | column_of y_0)" 50.5
    same "$(chromdom view --format header genes.crs |
        jq -c '[.. | objects | select(has("offset")) | [.mark, .offset]]')" \
        '[["x",-100],["x",100],["y",-100],["y",100]]'
}

@test "a gene at a chromosome's edge stays, and its outer windows are missing" {
    ramp chr1 3000
    tabs >genes.bed <<<$'chr1 100 900 left 0 +\nchr1 2000 2900 right 0 -'
    same "$(windows genes.bed --flank 1000 --step 500 | cut -d' ' -f4,7-)" "left NA 0 3 8
right NA 29 26 21"
}

@test "missing bins are left out of the mean" {
    tabs <<<$'chrom start end x\nchr1 0 100 2\nchr1 100 200 NA\nchr1 200 300 NA\nchr1 300 400 NA' |
        chromdom import -q -o bins.crs
    tabs >genes.bed <<<'chr1 200 400 a 0 +'
    same "$(windows genes.bed --flank 200 --step 200 | cut -d' ' -f7-)" "2 NA"
}

@test "marks take different regions in one call" {
    ramp chr1 10000
    tabs >genes.bed <<<$'chr1 1000 3000 a 0 - 1200 1600\nchr1 5000 6000 b 0 + 5000 5000'
    same "$(windows genes.bed --flank 100 --region y=body | cut -d' ' -f7-)" $'29.5 19.5\n49.5 54.5'
    same "$(windows genes.bed --flank 100 --region y=cds | cut -d' ' -f7-)" $'29.5 13.5\n49.5 NA'
    same "$(windows genes.bed --flank 100 --step 100 --region x=tes | cut -d' ' -f7-)" $'10 9\n59 60'
    same "$(chromdom tss-window -q --genes genes.bed --region x=body --region x=tss --region y=tes bins.crs |
        chromdom view | sed -n 1p | cut -f7- | xargs)" "x x_body y"
    fails 2 "takes COLS=body" chromdom tss-window --genes genes.bed --region x=intron bins.crs
    cut -f1-6 genes.bed >plain.bed
    fails 1 "marks no coding regions" chromdom tss-window --genes plain.bed --region x=cds bins.crs
}

@test "a gene that is more than half masked in any region is dropped and counted" {
    ramp chr1 20000
    tabs >genes.bed <<<$'chr1 1000 3000 half 0 +\nchr1 5000 7000 more 0 +\nchr1 9000 11000 body 0 +'
    tabs >mask.bed <<<$'1 9500 10600\n1 1000 1100\n1 4999 5050\n1 5020 5100\n1 1000 1100\n7 0 9'
    same "$(names genes.bed --flank 100 --mask mask.bed)" "half body"
    same "$(names genes.bed --flank 100 --mask mask.bed --region y=body)" "half"
    same "$(names genes.bed --flank 100 --mask mask.bed --max-masked 0)" "body"
    chromdom tss-window --genes genes.bed --flank 100 --mask mask.bed bins.crs -o genes.crs 2>said
    grep -F '2 genes kept, 1 masked' said
    grep -F '5 intervals kept, 1 on other chromosomes' said
    same "$(chromdom view --format header genes.crs | jq '.history[-1].counts["genes.bed"].masked')" 1
    tabs >mask.bed <<<'chr1 0 20000'
    fails 1 "3 are masked" chromdom tss-window --genes genes.bed --mask mask.bed bins.crs
    tabs >mask.bed <<<'chr1 30000 40000'
    fails 1 "another assembly" chromdom tss-window --genes genes.bed --mask mask.bed bins.crs
}

# Gene A has three isoforms and two TSSs on the plus strand, B two on the minus, and N does not code.
write_formats() {
    tabs >genes.bed12 <<'END'
chr1 1400 3000 A 0 + 1500 2800 0 1 1600, 0,
chr1 1000 2500 A 0 + 1200 2400 0 2 500,500, 0,1000,
chr1 1000 2000 A 0 + 1000 1000 0 1 1000, 0,
chr1 5000 6500 B 0 - 5300 6000 0 1 1500, 0,
chr1 5200 7000 B 0 - 5400 6800 0 1 1800, 0,
chr1 8000 9000 N 0 - 9000 9000 0 1 1000, 0,
END
    awk -v OFS='\t' '{ print "t" NR, $1, $6, $2, $3, $7, $8, 1, $2 ",", $3 ",", 0, $4, "cmpl", "cmpl", "0," }' \
        genes.bed12 >genes.genePred
    sed 's/^/585\t/; 1i #bin\tname\tchrom' genes.genePred >genes.refGene
    awk -v OFS='\t' '{ print $12, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10 }' genes.genePred >genes.refFlat
    awk -v OFS='\t' '
        function gtf(file, chromosome, kind, start, end, text) {
            print chromosome, "test", kind, start + 1, end, ".", $6, ".", text >file
        }
        function both(kind, start, end) {
            gtf("gencode.gtf", $1, kind, start, end, sprintf("gene_id \"G%s.1\"; transcript_id \"t%d\"; " \
                "note \"a; gene_name b\"; gene_type \"%s\"; gene_name \"%s\";", $4, NR, type, $4))
            gtf("refseq.gtf", "NC_000001.11", kind, start, end,
                sprintf("gene_id \"%s\"; transcript_id \"t%d\"; gene \"%s\";", $4, NR, $4))
            if (kind != "transcript")
                gtf("ucsc.gtf", $1, kind, start, end, sprintf("gene_id \"%s\"; transcript_id \"t%d\";", $4, NR))
        }
        function gff(kind, start, end, ensembl, refseq) {
            gtf("ensembl.gff3", 1, kind, start, end, ensembl)
            gtf("refseq.gff3", "NC_1.1", kind, start, end, refseq)
        }
        NR == 1 {
            print "##gff-version 3\n1\tx\tchromosome\t1\t10000\t.\t.\t.\tID=chromosome:1" >"ensembl.gff3"
            print "1\tx\tbiological_region\t5\t50\t.\t+\t.\t." >"ensembl.gff3"
            print "NC_1.1\tx\tregion\t1\t10000\t.\t+\t.\tID=r;chromosome=1;genome=chromosome" >"refseq.gff3"
        }
        {
            type = $4 == "N" ? "lncRNA" : "protein_coding"
            both("transcript", $2, $3); both("exon", $2, $3)
            gff($4 == "N" ? "lnc_RNA" : "mRNA", $2, $3,
                "ID=transcript:t" NR ";Parent=gene:G" $4 ";Name=" $4 "-20" NR ";biotype=x;transcript_id=t" NR,
                "ID=rna-t" NR ";Parent=gene-" $4 ";Name=t" NR ";gene=" $4 ";transcript_id=t" NR)
            if ($7 < $8) {
                # GTF leaves the stop codon out of the CDS.
                if ($6 == "+") { both("CDS", $7, $8 - 3); both("stop_codon", $8 - 3, $8) }
                else { both("CDS", $7 + 3, $8); both("stop_codon", $7, $7 + 3) }
                gff("CDS", $7, $8, "ID=CDS:p;Parent=transcript:t" NR, "ID=cds-p;Parent=rna-t" NR)
            }
            if (NR == 3 || NR >= 5) {
                start = NR == 3 ? 1000 : NR == 5 ? 5000 : 8000; end = NR == 3 ? 3000 : $3
                gff($4 == "N" ? "ncRNA_gene" : "gene", start, end,
                    "ID=gene:G" $4 ";Name=" $4 ";biotype=" type ";gene_id=G" $4,
                    "ID=gene-" $4 ";Name=" $4 ";gene=" $4 ";gene_biotype=" type)
                gtf("refseq.gtf", "NC_000001.11", "gene", start, end,
                    sprintf("gene_id \"%s\"; transcript_id \"\"; gene \"%s\"; gene_biotype \"%s\";", $4, $4, type))
            }
        }
        END { print "##FASTA\n>1\nACGT" >"ensembl.gff3" }' genes.bed12
    gzip -k gencode.gtf
    FORMATS=(genes.{bed12,genePred,refGene,refFlat} {gencode,refseq,ucsc}.gtf gencode.gtf.gz {ensembl,refseq}.gff3)
}

@test "every format gives the same genes and windows, on both strands" {
    ramp chr1 10000
    write_formats
    for file in "${FORMATS[@]}"; do
        echo "$file"
        same "$(windows "$file" --flank 100 --step 100 --region y=cds)" "chr1 1000 3000 A + 1000 9 10 19.5
chr1 5000 7000 B - 6999 70 69 60
chr1 8000 9000 N - 8999 90 89 NA"
        same "$(names "$file" --gene-type protein_coding)" "A B"
    done
}

@test "--id chooses what names a gene" {
    ramp chr1 10000
    write_formats
    for file in "${FORMATS[@]:1}"; do
        same "$(names "$file" --id transcript_id)" "t2 t3 t1 t4 t5 t6"
    done
    same "$(names gencode.gtf --id gene_id)" "GA.1 GB.1 GN.1"
    same "$(names ensembl.gff3 --id gene_id)" "GA GB GN"
    same "$(names refseq.gff3 --id gene)" "A B N"
    same "$(names genes.refFlat --id 1)" "A B N"
    fails 1 "the identifier 'hgnc'" chromdom tss-window --genes gencode.gtf --id hgnc bins.crs
    fails 2 "has no attribute hgnc" chromdom tss-window --genes genes.bed12 --id hgnc bins.crs
    fails 1 "its types are protein_coding, lncRNA" chromdom tss-window --genes gencode.gtf --gene-type coding bins.crs
}

@test "--merge makes genes of transcripts that have only their own names" {
    ramp chr1 10000
    write_formats
    cut -f1-10 genes.genePred >plain.genePred
    same "$(windows plain.genePred --merge | cut -d' ' -f2-4)" $'1000 3000 t1\n5000 7000 t5\n8000 9000 t6'
    same "$(windows plain.genePred)" "$(windows plain.genePred --merge)"
    names=$(cut -f1 plain.genePred | sort -u | wc -l)
    chromdom tss-window --genes plain.genePred bins.crs -o out.crs 2>said
    grep -F "3 genes kept, $((names - 3)) transcripts merged" said
    same "$(windows plain.genePred --no-merge | wc -l)" "$names"
    same "$(windows plain.genePred --id transcript_id | wc -l)" "$names"
    fails 2 "not both" chromdom tss-window --genes plain.genePred --merge --no-merge bins.crs
}

@test "genes that only overlap, or that the file tells apart, are not merged unasked" {
    ramp chr1 10000
    tabs >genes.bed <<'END'
chr1 1000 6000 host 0 +
chr1 2000 2200 nested 0 +
chr1 5500 9000 next 0 +
chr1 5500 9000 antisense 0 -
END
    same "$(windows genes.bed | cut -d' ' -f4 | xargs)" "host nested next antisense"
    tabs >genes.refFlat <<'END'
A t1 chr1 + 1000 3000 1000 3000 1 1000, 3000,
B t2 chr1 + 1000 3100 1000 3100 1 1000, 3100,
END
    same "$(windows genes.refFlat | cut -d' ' -f4 | xargs)" "A B"
}

@test "a name with several loci keeps that on the longest chromosome, then the longest" {
    ramp chr6_hap1 5000 chrY 8000 chr6 9000 chrX 10000
    tabs >genes.bed <<'END'
chr6_hap1 1000 4000 HLA 0 +
chr6 1000 2000 HLA 0 +
chrY 1000 2000 PAR 0 +
chrX 1000 2000 PAR 0 +
chr6 3000 3100 copy 0 +
chr6 7000 7500 copy 0 -
END
    same "$(windows genes.bed | cut -d' ' -f1,2,4)" $'chr6 1000 HLA\nchr6 7000 copy\nchrX 1000 PAR'
    chromdom tss-window --genes genes.bed bins.crs -o out.crs 2>said
    grep -F '3 genes kept, 3 further loci of a name' said
}

@test "GFF3 escapes are undone, and a gene of unknown strand is counted" {
    ramp chr1 10000
    tabs >genes.gff3 <<<$'chr1 x gene 201 400 . + . ID=a;Name=A%3B1\nchr1 x gene 501 900 . ? . ID=b'
    same "$(windows genes.gff3 --flank 100)" "chr1 200 400 A;1 + 200 1.5"
    chromdom tss-window --genes genes.gff3 bins.crs -o out.crs 2>said
    grep -F '1 records of unknown strand' said
}

@test "chromosomes are matched across spellings, and losses are counted" {
    ramp chr1 5000 chrM 1000
    tabs >genes.bed <<<$'MT 500 600 m 0 +\n1 1000 2000 a 0 +\n2 1000 2000 b 0 +\n1 6000 7000 c 0 +'
    same "$(names genes.bed)" "a m"
    chromdom tss-window --genes genes.bed bins.crs -o out.crs 2>said
    grep -F "2 genes kept, 1 on other chromosomes, 1 past a chromosome's end" said
    tabs >genes.bed <<<'scaffold9 500 600 m 0 +'
    fails 1 scaffold9 chromdom tss-window --genes genes.bed bins.crs
    fails 1 chr1 chromdom tss-window --genes genes.bed bins.crs
    tabs >genes.bed <<<$'chr1 100 200 a 0 +\nchr1 6000 7000 b 0 +\nchr1 8000 9000 c 0 +'
    fails 1 "another assembly" chromdom tss-window --genes genes.bed bins.crs
}

@test "genes give the same result however the file was saved" {
    ramp chr1 200000
    tabs >clean.bed <<<$'chr1 1000 3000 a 0 -\nchr1 100000 103000 b 0 +'
    { printf 'track name="my genes"\nbrowser position chr1\n# note\n\n'; tac clean.bed; } >browser.bed
    { printf '\xef\xbb\xbf'; sed 's/$/\t\r/' clean.bed; } >windows.bed
    tabs >r.bed <<<$'"chrom" "start" "end" "name" "score" "strand"\n"chr1" 1000 3000 "a" 0 "-"\n"chr1" 1e+05 103000 "b" 0 "+"'
    sed 's/\t/  /g' clean.bed >spaces.bed
    for file in browser windows r spaces; do same "$(windows $file.bed)" "$(windows clean.bed)"; done
    tabs >unnamed.bed <<<'chr1 1000 3000 . 0 -'
    same "$(names unnamed.bed)" "chr1:1001-3000:-"
}

@test "bad annotation is refused with its line and cause" {
    ramp chr1 10000
    refuse() { tabs <<<"$2" >bad; fails 1 "$1" chromdom tss-window --genes bad bins.crs; }
    refuse "line 2: column 6: a gene needs a strand" $'chr1 10 20 a 0 +\nchr1 10 20 b 0 .'
    refuse "BED with a strand" 'chr1 10 20'
    refuse "column 6: expected a strand" 'chr1 10 20 a 0 plus'
    refuse "column 3: expected a whole number" 'chr1 10 12,5x a 0 +'
    refuse "the start lies after the end" 'chr1 30 20 a 0 +'
    refuse "needs a first base" 'chr1 20 20 a 0 +'
    refuse "not by commas" 'chr1,10,20,a,0,+'
    refuse "expected genes as BED, GTF" 'a b c d e f g'
    refuse "holds no genes" '# nothing'
    refuse "1 <= start" 'chr1 x exon 0 20 . + . gene_id~"a";'
    refuse "expected a gene_id" 'chr1 x exon 10 20 . + . group~"a";'
    refuse "line 1: column 7: a gene needs a strand" 'chr1 x exon 10 20 . . . gene_id~"a";'
    seq 5000 | awk -v OFS='\t' '{ print "chr1", $1, $1 + 9, "g" $1, 0, "+" }' | gzip | head -c 9000 >cut.gz
    fails 1 cut.gz chromdom tss-window --genes cut.gz bins.crs
}

@test "wrong usage and wrong streams are refused" {
    ramp chr1 10000
    tabs >genes.bed <<<$'chr1 1000 3000 a 0 +\nchr1 2000 4000 b 0 +'
    fails 2 "--genes FILE" chromdom tss-window bins.crs
    fails 2 "does not divide" chromdom tss-window --genes genes.bed --step 300 bins.crs
    fails 2 "limit of" chromdom tss-window --genes genes.bed --flank 1000000 --step 1 bins.crs
    fails 2 "standard input" chromdom tss-window --genes - </dev/null
    chromdom tss-window -q --genes genes.bed bins.crs -o genes.crs
    fails 1 "holds no bins" chromdom tss-window --genes genes.bed genes.crs
    tabs <<<$'chrom start end x\nchr1 0 150 2\nchr1 100 200 3' | chromdom import -q -o peaks.crs
    fails 1 "records overlap at chr1:100" chromdom tss-window --genes genes.bed peaks.crs
}

@test "samples keep their own values, controls and library sizes" {
    printf 'chr1\t2000\n' >sizes
    reads() { seq "$1" | sed 's/.*/chr1\t850\t900\tr\t60\t+/'; }
    reads 2 >a.bed
    reads 6 >b.bed
    reads 4 >c.bed
    tabs >sheet.tsv <<<$'A K4 a.bed c.bed\nB K4 b.bed c.bed'
    tabs >genes.bed <<<'chr1 1000 1500 g 0 +'
    chromdom bin -q --sizes sizes --sheet sheet.tsv |
        chromdom tss-window -q --genes genes.bed --flank 200 --step 200 -o genes.crs
    same "$(chromdom view genes.crs | column_of K4_-200 | xargs)" "2 6"
    chromdom view --format header genes.crs | jq '.columns[] | select(.name == "K4_-200")' >column.json
    same "$(jq -c '[.. | .library_size? // empty]' column.json)" "[[2,6]]"
    same "$(chromdom view genes.crs | column_of "$(jq -r '.. | .control? // empty' column.json)" | xargs)" "4 4"
}

@test "random genes over many blocks have the means of their bases" {
    awk -v OFS='\t' 'BEGIN { srand(3); for (at = 0; at < 180000; at += 7) print "chr1", at, at + 7, int(rand() * 9) }' >x.bedGraph
    awk -v OFS='\t' 'BEGIN { srand(4); for (i = 1; i <= 60; i++) {
        start = 3000 + int(rand() * 100000)
        print "chr1", start, start + 1 + int(rand() ^ 3 * 70000), "g" i, 0, (i % 2 ? "+" : "-") } }' >genes.bed
    chromdom bin -q --width 7 x=x.bedGraph y=x.bedGraph |
        chromdom tss-window -q --genes genes.bed --flank 2500 --step 2500 --region y=body | chromdom view >found.tsv
    same "$(awk '
        function off(found, start, end) { return ((sum[end] - sum[start]) / (end - start) - found) ^ 2 > 1e-18 }
        NR == FNR { for (at = $2; at < $3; at++) sum[at + 1] = sum[at] + $4; next }
        FNR > 1 {
            anchor = $5 == "+" ? $2 : $3
            wrong += off($5 == "+" ? $7 : $8, anchor - 2500, anchor) + off($5 == "+" ? $8 : $7, anchor, anchor + 2500)
            wrong += off($9, $2, $3)
        }
        END { print FNR - 1, wrong }' x.bedGraph found.tsv)" "60 0"
}

@test "windows from a bigWig equal computeMatrix's" {
    need_program computeMatrix
    printf 'chr1\t50000\n' >sizes
    awk -v OFS='\t' 'BEGIN { srand(5); for (at = 0; at < 49000; at = end + int(rand() * 30)) {
        end = at + 1 + int(rand() * 90); print "chr1", at, end, int(rand() * 40) / 4 } }' >x.bedGraph
    chromdom bin -q --width 1 --sizes sizes x=x.bedGraph | chromdom view --format bigwig -o x.bw
    awk -v OFS='\t' 'BEGIN { for (i = 1; i <= 20; i++) print "chr1", 2025 * i, 2025 * i + 1525, "g" i, 0, (i % 2 ? "+" : "-") }' >genes.bed
    computeMatrix reference-point -q -S x.bw -R genes.bed -a 1000 -b 1000 --binSize 200 --missingDataAsZero -o matrix.gz
    chromdom bin -q --width 25 x=x.bw | chromdom tss-window -q --genes genes.bed --flank 1000 --step 200 |
        chromdom view | tail -n +2 >found.tsv
    same "$(gzip -dc matrix.gz | tail -n +2 | paste found.tsv - |
        awk '{ for (i = 7; i <= 16; i++) alike += $4 == $20 && ($i - $(i + 16)) ^ 2 < 1e-11 } END { print alike }')" 200
}

@test "genes keep a second identifier, which join finds by itself" {
    ramp chr1 10000
    tabs >genes.gtf <<<'chr1 s exon 1001 2000 . + . gene_id~"ENSG1.4";~transcript_id~"T1";~gene_name~"Abc";
chr1 s exon 5001 6000 . + . gene_id~"ENSG2.1";~transcript_id~"T2";'
    tabs >refGene.txt <<<'1 NM_1 chr1 + 1000 2000 1000 2000 1 1000, 2000, 0 Abc
1 NM_2 chr1 + 1000 3000 1000 2000 1 1000, 3000, 0 Abc'
    tabs >genes.bed <<<'chr1 1000 2000 Abc 0 + ENSG1'
    cut -f1-6 genes.bed >plain.bed
    last() { chromdom tss-window -q --genes "$@" bins.crs | chromdom view | awk '{ print $NF }' | xargs; }
    same "$(last genes.gtf)" 'gene_id ENSG1.4 ENSG2.1'
    same "$(last genes.gtf --id gene_id)" 'gene_name Abc NA'
    same "$(last refGene.txt)" 'transcript_id NM_2'
    same "$(last genes.bed)" 'other_id ENSG1'
    same "$(last genes.bed --id 7)" 'other_id Abc'
    same "$(last plain.bed | cut -d' ' -f1)" y
    tabs >rpkm.tsv <<<$'gene rpkm\nENSG1 7\nENSG2 9'
    echo Abc >set.txt
    same "$(chromdom tss-window -q --genes genes.gtf bins.crs | chromdom join -q rpkm.tsv |
        chromdom join -q set.txt | chromdom view --no-header -c rpkm,set | xargs)" '7 1 9 0'
}
