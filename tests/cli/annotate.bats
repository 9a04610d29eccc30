#!/usr/bin/env bats
load helpers
load helpers_rows

tabs() { tr ' ' '\t'; }

# shown COLS <STREAM: those columns, without the header and separated by spaces.
shown() {
    chromdom view | awk -F'\t' -v list="$1" '
        NR == 1 { count = split(list, names, ","); for (i = 1; i <= NF; i++) at[$i] = i; next }
        { for (i = 1; i <= count; i++) printf "%s%s", $at[names[i]], i < count ? " " : "\n" }'
}

annotate() { chromdom annotate -q --genes genes.bed "$@"; }

# random_genes SEED: 150 genes on two chromosomes, many of them nested or touching.
random_genes() {
    awk -v seed="$1" -v OFS='\t' 'BEGIN {
        srand(seed)
        for (i = 0; i < 150; i++) {
            start = int(rand() * 2000) * 50; size = 50 * int(exp(rand() * 5))
            print "chr" 1 + i % 2, start, start + size, "g" i, 0, rand() < 0.5 ? "+" : "-"
        }
    }' >genes.bed
}

random_regions() {
    awk -v seed="$1" -v OFS='\t' 'BEGIN {
        srand(seed)
        for (i = 0; i < 120; i++) {
            start = int(rand() * 2100) * 50 + int(rand() * 2)
            print "chr" 1 + i % 2, start, start + int(exp(rand() * 8)), "r" i
        }
    }' | sort -k1,1 -k2,2n >regions.bed
}

# states_agree SAMPLE SEGMENTS <STREAM: each gene of genes.bed has the states that bedtools finds.
states_agree() {
    chromdom view >genes.tsv
    bedtools intersect -wo -a genes.bed -b "$2" | awk -F'\t' -v sample="$1" '
        FILENAME == "-" {
            state = substr($10, 2); tss = $6 == "+" ? $2 : $3 - 1
            if ($8 <= tss && tss < $9) at_tss[$4] = state
            bases[$4, state] += $NF; all[$4] += $NF
            next
        }
        FNR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
        index($1, sample) == 1 {
            gene = $at["name"]; seen++
            wrong += $at["state"] != (gene in at_tss ? at_tss[gene] : "NA")
            wrong += (1 - all[gene] / ($at["end"] - $at["start"]) - $at["no_data"]) ^ 2 > 1e-18
            for (k = 1; all[gene] && ("share_" k) in at; k++)
                wrong += (bases[gene, k] / all[gene] - $at["share_" k]) ^ 2 > 1e-18
        }
        END { exit wrong || seen < 100 || seen != length(all) }' - genes.tsv
}

# The regions of regions.bed have a nearest gene and the overlapping genes that bedtools finds.
regions_agree() {
    awk -v OFS='\t' '{ tss = $6 == "+" ? $2 : $3 - 1; print $1, tss, tss + 1, $4, 0, $6 }' genes.bed |
        sort -k1,1 -k2,2n >sites.bed
    chromdom import -q --names chrom,start,end,name regions.bed | annotate |
        shown name,gene,distance,overlapping_genes >found
    same "$(wc -l <found)" "$(wc -l <regions.bed)"
    bedtools closest -D b -t all -a regions.bed -b sites.bed | awk '{ print $4, $8, $NF }' | sort >nearest
    same "$(cut -d' ' -f1-3 found | sort | comm -23 - nearest)" ""
    same "$(awk '$4 != "NA" { n = split($4, genes, ","); while (n) print $1, genes[n--] }' found | sort)" \
        "$(bedtools intersect -wo -a regions.bed -b genes.bed | awk '{ print $4, $8 }' | sort)"
}

@test "annotate: a gene has the state at its TSS, on either strand, and its body's shares" {
    stream states.crs 'chrom start end state label' 'chr1 0 1000 1 low' 'chr1 1000 1200 2 promoter' \
        'chr1 1200 2000 1 low' 'chr1 2000 2400 NA no-data' 'chr1 3000 4000 1 low' 'chr2 0 400 3 late'
    tabs >genes.bed <<'END'
chr1 1000 1800 plus 0 +
chr1 400 1200 minus 0 -
chr1 999 1199 before 0 +
chr1 2000 2200 blank 0 +
chr1 2200 3200 half 0 +
chr1 2500 2900 gap 0 +
chr1 3800 4200 past 0 -
chr2 0 100 late 0 +
chr3 0 100 elsewhere 0 +
END
    chromdom annotate --genes genes.bed states.crs -o genes.crs 2>said
    same "$(shown name,tss,state,label,no_data,share_1,share_2,share_3 <genes.crs)" "before 999 1 low 0 0.005 0.995 0
plus 1000 2 promoter 0 0.75 0.25 0
minus 1199 2 promoter 0 0.75 0.25 0
blank 2000 NA no-data 1 NA NA NA
half 2200 NA no-data 0.8 1 0 0
past 4199 NA NA 0.5 1 0 0
late 0 3 late 0 0 0 1"
    grep -q '7 genes kept, 1 outside the bins, 1 on other chromosomes' said
    grep -q '4 with a state at the TSS, 3 with none there' said
    same "$(chromdom describe -q -c share_2 genes.crs | cut -f 2,9 | sed 1d | xargs)" "low 0.995 promoter 0.25 late 0"
}

@test "annotate: random segmentations agree with bedtools, as bins and as segments" {
    need_program bedtools
    for seed in 1 2 3; do
        random_genes $seed
        awk -v seed=$seed -v OFS='\t' 'BEGIN {
            srand(seed)
            for (i = 0; i < 4; i++) for (at = 0; at < 99000; at = end) {
                end = at + 10 * int(1 + rand() * 60)
                if (rand() < 0.95 || end - at > 40) print "chr" 1 + i % 2, at, end, "E" int(1 + rand() * 5) >(i < 2 ? "A_segments.bed" : "B_segments.bed")
            }
        }'
        chromdom import -q --format chromhmm --width 10 A_segments.bed B_segments.bed -o bins.crs
        annotate bins.crs | states_agree A A_segments.bed
        annotate bins.crs | states_agree B B_segments.bed
        chromdom segment -q bins.crs | annotate | chromdom view | cmp - genes.tsv
    done
}

@test "annotate: genes keep the posteriors at their TSS, and the states' names and colours" {
    awk 'BEGIN { srand(1); print "chr1\t20000" >"sizes"
        for (at = 0; at < 20000; at += 200) print "chr1", at, at + 200, int(at / 2000) % 2 * 2 + rand() * 3 }' | tabs >x.bedGraph
    chromdom bin -q --sizes sizes x=x.bedGraph | chromdom train -q -k 2 -e gaussian --restarts 1 |
        chromdom decode -q --posteriors --labels off,on -o states.crs
    tabs >genes.bed <<<$'chr1 1900 5000 a 0 +\nchr1 1900 6200 b 0 -'
    same "$(annotate states.crs | shown state,label,posterior_1,posterior_2)" \
        "$(chromdom select -q --where 'start == 1800 || start == 6000' states.crs | shown state,label,posterior_1,posterior_2)"

    tabs >dense.bed <<<$'chr1 0 4000 1_Off 0 . 0 4000 1,2,3\nchr1 4000 8000 2_On 0 . 4000 8000 4,5,6'
    chromdom import -q --format chromhmm dense.bed | chromdom segment -q | annotate |
        chromdom view --format header >said
    grep -q '010203\|1,2,3' said
}

@test "annotate: a region's distance is from the nearest TSS, and negative upstream" {
    tabs >genes.bed <<<$'chr1 10000 50000 long 0 + ID1\nchr1 30000 31000 inner 0 - ID2\nchr1 70000 70100 x 0 + ID3\nchr1 70500 70600 y 0 + ID4'
    stream regions.crs 'chrom start end gene' 'chr1 7000 8000 a' 'chr1 7000 8001 b' 'chr1 12000 12500 c' \
        'chr1 25000 26000 d' 'chr1 30999 31000 e' 'chr1 33000 33100 f' 'chr1 69900 70900 g' 'chr2 0 10 h'
    same "$(annotate regions.crs | shown input_gene,gene,other_id,distance,location,overlapping_genes)" \
        "a long ID1 -2001 intergenic NA
b long ID1 -2000 promoter NA
c long ID1 2000 promoter long
d inner ID2 5000 body long
e inner ID2 0 promoter long,inner
f inner ID2 -2001 body long
g y ID4 0 promoter x,y
h NA NA NA intergenic NA"
    same "$(annotate --flank 0 regions.crs | shown location | grep -c promoter)" 2
}

@test "annotate: random regions agree with bedtools" {
    need_program bedtools
    for seed in 1 2 3; do
        random_genes $seed
        random_regions $seed
        regions_agree
    done
}

@test "annotate: every gene takes the region nearest on its promoter, or else the one that covers most" {
    for seed in 1 2 3; do
        random_genes $seed
        random_regions $seed
        chromdom import -q --names chrom,start,end,change regions.bed | annotate --per gene --flank 300 |
            shown name,regions,location,change | sort >found
        awk 'function min(a, b) { return a < b ? a : b }
            function max(a, b) { return a > b ? a : b }
            NR == FNR { chrom[NR] = $1; start[NR] = $2; end[NR] = $3; name[NR] = $4; count = NR; next }
            {
                tss = $6 == "+" ? $2 : $3 - 1; regions = best = 0; location = "none"; change = "unchanged"
                for (i = 1; i <= count; i++) {
                    away = max(0, max(start[i] - tss, tss - end[i] + 1))
                    score = max(0, min($3, end[i]) - max($2, start[i])) + (away <= 300) * (301 - away) * 1e6
                    if (chrom[i] != $1 || !score) continue
                    regions++
                    if (score > best) { best = score; change = name[i]; location = away <= 300 ? "promoter" : "body" }
                }
                print $4, regions, location, change
            }' regions.bed genes.bed | sort | cmp - found
    done
}

@test "annotate: picked segments are regions, and --per overrules the choice" {
    tabs >genes.bed <<<$'chr1 100 300 a 0 +\nchr1 9000 9500 b 0 +'
    tabs >A_segments.bed <<<$'chr1 0 400 E2\nchr1 400 10000 E1'
    tabs >B_segments.bed <<<'chr1 0 10000 E1'
    chromdom import -q --format chromhmm A_segments.bed B_segments.bed | chromdom segment -q -o all.crs
    same "$(annotate all.crs | shown sample,name,state | xargs)" "A a 2 A b 1 B a 1 B b 1"
    same "$(annotate --per region all.crs | shown overlapping_genes | xargs)" "a b a,b"
    chromdom select -q --where 'state == 2' all.crs -o picked.crs
    same "$(annotate picked.crs | shown state,gene)" "2 a"
    same "$(annotate --per gene picked.crs | shown sample,name,state,region_end | xargs)" \
        "A a 2 400 A b NA NA B a NA NA B b NA NA"
    same "$(annotate picked.crs | annotate --per gene | chromdom view)" "$(annotate --per gene picked.crs | chromdom view)"
}

@test "annotate: genes keep their samples' design, by which describe can part them" {
    tabs >genes.bed <<<'chr1 0 1000 a 0 +'
    stream states.crs 'sample chrom start end state' 'A chr1 0 1000 1' 'B chr1 0 600 1' 'B chr1 600 1000 2' \
        'C chr1 0 200 1' 'C chr1 200 1000 2'
    "$BUILD/tests/describe-samples" --conditions x,x,z states.crs | annotate -o genes.crs
    same "$(chromdom describe -c share_1 --by condition genes.crs | cut -f 3,7,9 | sed 1d | flat)" "x 2 0.8|z 1 0.2"
}

@test "annotate: records that are genes go by name, and the others become the background" {
    tabs >genes.bed <<<$'chr1 100 9000 outer 0 +\nchr1 200 300 inner 0 +'
    stream changed.crs 'chrom start end name strand tss change' 'chr1 200 300 inner + 200 on_to_off'
    same "$(annotate changed.crs | shown name,change | xargs)" "outer unchanged inner on_to_off"
    sed -i 's/inner/other/' genes.bed
    fails 1 'none of their names' annotate changed.crs
}

# 400 genes. Two regions lie on each tenth, and one on the gene after it.
changed_regions() {
    awk -v OFS='\t' 'BEGIN {
        print "chrom", "start", "end", "to", "to_label", "change", "q" >"regions.tsv"
        print "gene", "fold" >"expression.tsv"
        for (i = 0; i < 400; i++) {
            at = i * 20000; print "chr1", at, at + 5000, "g" i, 0, "+" >"genes.bed"
            if (i % 10 == 0) print "chr1", at, at + 200, 2, "on", "off_to_on", 0.01 >"regions.tsv"
            if (i % 10 == 0) print "chr1", at + 3000, at + 3200, 2, "on", "off_to_on", 0.01 >"regions.tsv"
            if (i % 10 == 1) print "chr1", at, at + 200, 1, "off", "on_to_off", 0.02 >"regions.tsv"
            print "g" i, i % 10 == 0 ? 3 : i % 10 == 1 ? -2 : 0 >"expression.tsv"
            if (i % 20 == 0 || i % 40 == 5) print "g" i >"set.txt"
        }
    }'
    chromdom import -q --signal q regions.tsv | chromdom select -q --drop q -o regions.crs
}

@test "annotate: changed regions lead on to join and describe" {
    changed_regions
    same "$(annotate regions.crs | chromdom join -q expression.tsv | chromdom describe --by change | cut -f 3,4,7,9 | sed 1d | xargs)" \
        "off_to_on distance 80 1500 off_to_on fold 80 3 on_to_off distance 40 0 on_to_off fold 40 -2"
    annotate --per gene regions.crs | chromdom join -q expression.tsv -o genes.crs
    same "$(chromdom describe -c fold --by change genes.crs | cut -f 3,7,9 | sed 1d | xargs)" \
        "off_to_on 40 3 on_to_off 40 -2 unchanged 320 0"
    same "$(chromdom describe -q -c fold --by to genes.crs | cut -f 3,9 | sed 1d | xargs)" "to=1 -2 to=2 3"
    fails 1 'column to numbers states' chromdom describe -c to genes.crs
}

@test "annotate: join takes a region's nearest gene, though more of those that it overlaps match" {
    tabs >genes.bed <<<$'chr1 0 9000 left 0 +\nchr1 10000 10100 near 0 +\nchr1 11000 20000 right 0 -'
    tabs >expression.tsv <<<$'gene x\nleft 1\nnear 2\nright 3'
    stream regions.crs 'chrom start end' 'chr1 8000 8100' 'chr1 12000 12100'
    same "$(annotate regions.crs | chromdom join -q expression.tsv | shown overlapping_genes,x | xargs)" "left 2 right 2"
}

@test "annotate: enrich counts each gene once against all genes, and tells regions what to run" {
    changed_regions
    annotate regions.crs -o near.crs
    fails 1 'chromdom annotate --genes genes.bed regions.crs --per gene' chromdom enrich --set set.txt near.crs
    annotate --per gene regions.crs -o genes.crs
    same "$(chromdom enrich -q --set set.txt genes.crs | cut -f 1,5-9 | sed 1d | xargs)" \
        "off_to_on 20 30 40 400 3 on_to_off 0 30 40 400 3 unchanged 10 30 320 400 24"
    same "$(chromdom enrich -q --set set.txt --by to_label genes.crs | cut -f 1,5-8 | sed 1d | xargs)" \
        "off 0 30 40 400 on 20 30 40 400"
}

@test "annotate: a term of long genes is not enriched in random regions, but a true one is" {
    awk -v OFS='\t' 'BEGIN {
        srand(1); print "chrom", "start", "end", "change" >"regions.tsv"
        for (i = 0; i < 3000; i++) {
            size = int(1000 * exp(rand() * 6)); print "chr1", at + 0, at + size, "g" i, 0, "+" >"genes.bed"
            if (size > 100000 && rand() < 0.5) print "g" i >"long.txt"
            if (rand() < 0.03) { print "g" i >"true.txt"; if (rand() < 0.6) print "chr1", at, at + 200, "gain" >"regions.tsv" }
            at += size + 10000
        }
        for (i = 0; i < 600; i++) { start = int(rand() * at); print "chr1", start, start + 200, "gain" >"regions.tsv" }
    }'
    chromdom import -q regions.tsv | annotate --per gene | chromdom enrich -q --set long.txt --set true.txt >all.tsv
    grep -e ^group -e '^gain.*long' all.tsv >long.tsv
    between "$(column_of p_genewise <long.tsv)" 0 1e-10
    between "$(column_of p <long.tsv)" 0.01 1
    between "$(column_of fold <long.tsv)" 0.8 1.25
    between "$(grep -e ^group -e '^gain.*true' all.tsv | column_of p)" 0 1e-10
}

@test "annotate: what it cannot join is refused, and no filter averages states" {
    tabs >genes.bed <<<'chr1 100 300 a 0 +'
    tabs >A_segments.bed <<<$'chr1 0 200 E2\nchr1 200 1000 E9'
    chromdom import -q --format chromhmm A_segments.bed -o states.crs
    fails 2 'give the genes' chromdom annotate states.crs
    fails 2 'both be standard input' chromdom annotate --genes - <states.crs
    chromdom select -q --drop state states.crs -o bare.crs
    fails 1 'run chromdom decode first' annotate bare.crs
    stream plain.crs 'gene x' 'a 1'
    fails 1 'no coordinates' annotate plain.crs
    stream overlapping.crs 'chrom start end state' 'chr1 0 200 1' 'chr1 100 300 2'
    fails 1 'records overlap at chr1:100' annotate overlapping.crs
    stream far.crs 'chrom start end state' 'chr1 5000 6000 1'
    fails 1 'no gene of genes.bed is left' annotate far.crs

    fails 1 'chromdom annotate --genes FILE' chromdom tss-window --genes genes.bed -c state states.crs
    fails 1 'chromdom annotate --genes FILE' chromdom tss-window --genes genes.bed --region state=body states.crs
    stream two.crs 'chrom start end state true_state' 'chr1 0 200 1 2'
    fails 1 'true_state numbers states' chromdom segment -c true_state two.crs
}

@test "annotate: Roadmap's states and real peaks agree with bedtools" {
    need_data
    need_program bedtools
    slow_test
    zcat "$DATA/roadmap_expression/genes.hg19.rpkm56.tsv.gz" | grep ^chr22 | cut -f 1-6 >genes.bed
    local files=("$DATA"/roadmap_published/chr22_18state/E0{03,71}_*)
    chromdom import -q --format chromhmm "${files[@]}" | annotate | states_agree E071 "${files[1]}"

    zcat "$DATA/mesc_npc_peaks/genes.mm10.bed.gz" | awk -v OFS='\t' '{ print $1, $2, $3, $7, 0, $6 }' >genes.bed
    zcat "$DATA/mesc_npc_peaks/mESC_H3K27ac.mm10.bed.gz" | awk -v OFS='\t' '{ print $1, $2, $3, "p" NR }' |
        sort -k1,1 -k2,2n >regions.bed
    regions_agree
}

@test "annotate: the marks near each TSS are the sums that bedtools finds" {
    need_program bedtools
    random_genes 7
    awk -v OFS='\t' 'BEGIN {
        srand(7); print "chrom", "start", "end", "a", "b"
        for (c = 1; c <= 2; c++) for (i = 0; i < 11000; i++)
            if (i % 1000 < 900) print "chr" c, 10 * i, 10 * i + 10, int(rand() * (i % 70 < 30 ? 3 : 30)), i % 7 ? i % 3 : "NA"
    }' >bins.tsv
    chromdom import -q bins.tsv | chromdom train -q -k 2 -e poisson | chromdom decode -q -o states.crs
    awk -v OFS='\t' '{ tss = $6 == "+" ? $2 : $3 - 1; print $1, (tss > 1000 ? tss - 1000 : 0), tss + 1001, $4 }' genes.bed >near.bed
    annotate states.crs | shown name,a_near_tss,b_near_tss | sort >found
    sed 1d bins.tsv | bedtools intersect -wa -wb -a near.bed -b - |
        awk '{ a[$4] += $8; b[$4] += $9 } END { for (gene in a) print gene, a[gene], b[gene] }' | sort >expected
    between "$(wc -l <found)" 130 150
    same "$(comm -23 found expected)" ''
}

@test "annotate: what diff finds leads on to its genes" {
    printf 'sample\tcondition\n' >design.tsv
    for sample in A1 A2 A3 A4 B1 B2 B3 B4; do
        printf '%s\t%s\n' $sample ${sample:0:1} >>design.tsv
        awk -v sample=$sample -v OFS='\t' 'BEGIN {
            for (i = 0; i < 200; i++) {
                at = i * 20000; print "chr1", at + 500, at + 9000, "g" i, 0, "+" >"genes.bed"
                if (i % 10 == 0) print "g" i >"set.txt"
                print "chr1", at, at + 2000, i % 5 == 0 && sample ~ /B/ ? "E1" : "E2"
                print "chr1", at + 2000, at + 20000, "E1"
            }
        }' >${sample}_segments.bed
    done
    chromdom import -q --format chromhmm ./*_segments.bed | chromdom diff -q --design design.tsv -o changes.crs
    same "$(annotate changes.crs | shown gene | xargs)" "$(seq -f g%g 0 5 195 | xargs)"
    fails 1 'annotate --genes FILE --per gene before enrich' chromdom enrich --set set.txt changes.crs
    same "$(annotate --per gene changes.crs | chromdom enrich -q --set set.txt | cut -f 5-8 | sed 1d | flat)" \
        "20 20 40 200|0 20 160 200"

    chromdom import -q --format chromhmm ./*_segments.bed -o states.crs
    same "$(annotate states.crs | chromdom diff -q --design design.tsv --records |
        chromdom enrich -q --set set.txt | cut -f 5-8 | sed 1d | flat)" "20 20 40 200|0 20 160 200"
    chromdom diff -q --design design.tsv --records states.crs -o bins.crs
    fails 1 'diff without --records' annotate bins.crs
}
