# Shared by the tests of `chromdom bin`: `load bin_helpers`, after `load helpers`.

# rows ROW...: lines of tab-separated fields, from words.
rows() {
    printf '%s\n' "$@" | tr ' ' '\t'
}

# sam "FLAG CHROM POS CIGAR [MATE_CHROM MATE_POS TLEN [MAPQ]]"...: on chr1 (1,050) and chr2 (400).
sam() {
    rows '@SQ SN:chr1 LN:1050' '@SQ SN:chr2 LN:400'
    printf '%s\n' "$@" | awk -v OFS='\t' 'NF {
        print "r", $1, $2, $3, (NF > 7 ? $8 : 30), $4, (NF > 4 ? $5 : "*"), $6 + 0, $7 + 0, "*", "*" }'
}

# binned ARGUMENT...: the values, as "a,b" for a bin with two columns. The notes go to ./said.
binned() {
    chromdom bin "$@" 2>said | chromdom view | awk -F'\t' '
        NR == 1 { first = $1 == "sample" ? 5 : 4; next }
        { for (i = first; i <= NF; i++) printf "%s%s", (i > first ? "," : NR > 2 ? " " : ""), $i }'
}

said() {
    grep -qF -- "$1" said || { echo "wanted '$1' in:"; cat said; return 1; }
}

# library_sizes COLUMN <STREAM
library_sizes() {
    chromdom view --format header |
        jq -c --arg name "$1" '.columns[] | select(.name == $name) | .attributes.library_size'
}

# random_sam READS SEED: single reads and pairs with gaps and flags, on 40 chromosomes of 5,030.
random_sam() {
    awk -v reads="$1" -v seed="$2" -v paired="${3:-0}" -v OFS='\t' 'BEGIN {
        srand(seed)
        split("40M 10S30M 20M450N20M 20M3D17M3I", cigar, " ")
        split("40 30 490 40", span, " ")
        bases = "ACGTTGCAAGCTTAGCCGATACGTTGCAAGCTTAGCCGAT"
        for (i = 1; i <= 40; i++) print "@SQ", "SN:chr" i, "LN:5030"
        for (i = 0; i < reads; i++) {
            chrom = "chr" (1 + int(rand() * 40)); at = 1 + int(rand() * 4400); kind = 1 + int(rand() * 4)
            mapq = int(rand() * 60); flip = rand() < 0.5
            if (!paired) { print "r" i, 16 * flip, chrom, at, mapq, cigar[kind], "*", 0, 0, bases, "*"; continue }
            mate = at + int(rand() * 100); size = mate + span[kind] - at
            if (size < 40) size = 40
            print "r" i, flip ? 163 : 99, chrom, at, mapq, "40M", "=", mate, size, bases, "*"
            print "r" i, flip ? 83 : 147, chrom, mate, mapq, cigar[kind], "=", at, -size, bases, "*"
        }
    }'
}

# flip_byte FILE OFFSET
flip_byte() {
    local byte
    byte=$(od -An -tu1 -j "$2" -N 1 "$1")
    printf '%b' "\\$(printf %03o $((byte ^ 0x55)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
