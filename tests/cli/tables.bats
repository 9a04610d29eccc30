#!/usr/bin/env bats
# Tables as people and their programs save them. Every reader of text shares this code.
load helpers
load helpers_tables

clean() {
    table 'gene a b' 'Actb 1.5 10' 'Gapdh -0.25 20' 'Sox2 NA 30'
}

# reads_clean TEXT: printf's %b of TEXT is the clean table.
reads_clean() {
    same "$(printf '%b' "$1" | imported)" "$(clean)"
}

# refuses MESSAGE TEXT [OPTION...]
refuses() {
    printf '%b' "$2" >in.txt
    fails 1 "$1" chromdom import "${@:3}" in.txt
}

@test "compressed tables read like plain ones" {
    need_program bgzip
    need_program zstd
    for compressor in gzip bgzip zstd; do
        same "$(clean | "$compressor" | imported)" "$(clean)"
    done
    same "$({ clean | sed -n 1,2p | gzip; clean | sed 1,2d | gzip; } | imported)" "$(clean)"
}

@test "a compressed table that is cut short or damaged is an error" {
    need_program bgzip
    need_program zstd
    { echo x; seq 100000; } >long.tsv
    for compressor in gzip bgzip zstd; do
        "$compressor" <long.tsv >whole
        head -c "$(($(wc -c <whole) / 2))" whole >half
        fails 1 'half is cut short' chromdom import half -o out.crs
    done
    bgzip <long.tsv | head -c -28 >blocks.gz
    fails 1 'blocks.gz is cut short' chromdom import blocks.gz -o out.crs
    { gzip <long.tsv | head -c -8; printf 12345678; } >sum.gz
    fails 1 'sum.gz is damaged' chromdom import sum.gz -o out.crs
    [ ! -e out.crs ]
}

@test "files that are not text are named for what they are" {
    refuses 'compressed with xz' '\xfd7zXZ\x00\x00'
    refuses 'compressed with bzip2' 'BZh91AY&SY\x01'
    refuses 'save it as CSV' 'PK\x03\x04\x14\x00'
    refuses 'zero bytes' 'a\tb\n1\t\x002\n'
    refuses 'is empty' ''
    refuses 'starts as UTF-16' '\xff\xfea\x00\x00\xd8'
    refuses 'column 2 is not UTF-8' 'gene,\xb5m\nA,1\n'
    clean | chromdom import -q -o stream.crs
    fails 1 'already a chromdom stream' chromdom import stream.crs
    fails 1 'cannot open absent.tsv' chromdom import absent.tsv
}

@test "byte-order marks, UTF-16 and line endings make no difference" {
    same "$({ printf '\xef\xbb\xbf'; clean | sed 's/$/\r/'; } | imported)" "$(clean)"
    same "$(clean | tr '\n' '\r' | imported)" "$(clean)"
    same "$(clean | head -c -1 | imported)" "$(clean)"
    same "$(clean | sed 's/$/\r/' | iconv -t UTF-16 | imported)" "$(clean)"
}

@test "lines are counted rightly when CRLF straddles a buffer" {
    { printf 'x\r\n'; awk 'BEGIN { while (i++ < 400000) printf "1\r\n" }'; printf 'oops\r\n'; } >in.tsv
    fails 1 'line 400002:' chromdom import in.tsv
}

@test "separators, quotes and stray spaces make no difference" {
    reads_clean 'gene,a,b\nActb,1.5,10\nGapdh,-0.25,20\nSox2,,30\n'
    reads_clean '"gene","a","b"\n"Actb","1.5","10"\n"Gapdh ","-0.25","20"\n"Sox2","","30"\n'
    reads_clean 'gene , a, b \nActb\xc2\xa0 , 1.5, 10\n Gapdh,-0.25 ,20\nSox2, #N/A, 30\n'
    reads_clean 'gene   a     b\nActb   1.5   10\n Gapdh -0.25 20\n"Sox2"  nan 30\n'
    reads_clean 'gene,a,b,\nActb,1.5,10,\nGapdh,-0.25,20,\nSox2,n/a,30,\n'
    reads_clean 'gene,a,b\nActb,1.5,10,\nGapdh,-0.25,20,\nSox2,#DIV/0!,30,\n'
}

@test "decimal commas are read, and ambiguous marks are refused" {
    reads_clean 'sep=;\ngene;a;b\nActb;1,5;10\nGapdh;-0,25;20\nSox2;;30\n'
    reads_clean 'gene\ta\tb\nActb\t1,5\t10\nGapdh\t-2,5E-01\t20\nSox2\t\t30\n'
    reads_clean 'gene,a,b\nActb,"1,5",10\nGapdh,"-0,25",20\nSox2,,30\n'
    refuses "line 2: column 'a': expected a number but found '1,234'" 'gene\ta\nA\t1,234\nB\t2,500\n'
    same "$(imported --decimal comma <in.txt | column_of a | xargs)" '1.234 2.5'
    refuses 'between thousands' 'gene;a\nA;1.234\nB;12\n'
    same "$(imported --decimal point <in.txt | column_of a | xargs)" '1.234 12'
    refuses 'between thousands' 'gene;a\nA;1 234,5\nB;2 000\n'
    refuses "found '1,234'; remove marks between thousands" 'gene;a\nA;1,234\nB;987\n'
    printf 'gene;a;n\nA;1,234;5\nB;2,500;6\n' >fixed.csv
    fails 0 'reading commas as decimal marks' chromdom import fixed.csv
    same "$(imported <fixed.csv | column_of a | xargs)" '1.234 2.5'
    refuses 'one decimal mark' 'gene;a\nA;1,5\nB;2.5\n'
    refuses 'decimal commas' 'a\n1,5\n2,5\n'
    refuses 'decimal commas' 'gene,a\nA,1,5\nB,2,5\n'
}

@test "titles, empty rows, comments and browser lines are passed over" {
    reads_clean 'Table S1,,\n,,\ngene,a,b\nActb,1.5,10\n,,\n\nGapdh,-0.25,20\nSox2,,30\n,,\n'
    reads_clean 'Table S1\n\ngene\ta\tb\nActb\t1.5\t10\nGapdh\t-0.25\t20\nSox2\t\t30\n'
    reads_clean ',Marks,\ngene,a,b\nActb,1.5,10\nGapdh,-0.25,20\nSox2,,30\n'
    reads_clean '# by hand, twice, sorry\ngene,a,b\nActb,1.5,10\n# x\nGapdh,-0.25,20\nSox2,,30\n'
    reads_clean 'browser hide all\n#gene,a,b\nActb,1.5,10\ntrack name=x\nGapdh,-0.25,20\nSox2,,30\n'
    same "$(printf 'Expression\ngene,a\nA,1\nB,2\n' | imported)" "$(table 'gene a' 'A 1' 'B 2')"
    same "$(printf 'x\n1\n#2\n' | chromdom import -q | in_header '.history[0].counts[]')" \
        '{"kept":1,"comment lines":1}'
}

@test "R's and pandas' row names are the ids" {
    expected=$(table 'id a b' 'Actb 100000 NA' 'Sox2 2 1')
    same "$(printf 'a\tb\nActb\t1e+05\tNA\nSox2\t2\t1\n' | imported)" "$expected"
    same "$(printf '"a" "b"\n"Actb" 1e+05 NA\n"Sox2" 2 TRUE\n' | imported)" "$expected"
    same "$(printf ',a,b\nActb,100000.0,\nSox2,2.0,1.0\n' | imported)" "$expected"
    same "$(printf 'a\nActb\t1\nSox2\t2\n' | imported)" "$(table 'id a' 'Actb 1' 'Sox2 2')"
    same "$(printf ',0,1\n0,5,6\n1,7,8\n' | chromdom import -q | with_role signal)" '0 1'
    same "$(printf ',gene,a\n0,A,6\n1,B,8\n' | chromdom import -q | with_role id)" gene
    same "$(printf ',probe,a\n0,A,6\n1,B,8\n' | chromdom import -q | with_role other)" 'row probe'
}

@test "a short row, or text among numbers, is named by file, line and column" {
    refuses "in.txt, line 3: expected 3 cells but found 2: none for column 'b'" 'g,a,b\nA,1,2\nB,1\nC,1,2\n'
    refuses 'line 3: expected 2 cells, as in the header, but found 3' 'g,a\nA,1\nB,1,2\nC,1\n'
    refuses "in.txt, line 3: column 'a': expected a number but found '12,5x'" 'g\ta\nA\t1\nB\t12,5x\n'
    same "$(imported --text a <in.txt | column_of a | xargs)" '1 12,5x'
    refuses "found '12%'" 'g,a\nA,12%\nB,5%\n'
    refuses "line 2: column 'a'" 'g,a\n,reads\nA,1\nB,2\n'
    refuses 'line 4: this looks like a row of totals' 'g,a\nA,1\nB,2\nTotal,3\n'
    refuses 'line 4: this looks like a row of totals' 'g,a\nA,1\nB,2\nGrand Total,3\n'
    refuses 'line 4: this looks like a row of totals' 'g,a\nA,1\nB,2\nSUM,3\n'
    refuses 'too many digits' 'g,a\nA,9007199254740993\n'
}

@test "a header that is absent or at fault is named" {
    refuses 'line 1: expected a header line' 'chr1\t0\t200\nchr1\t200\t400\n'
    same "$(imported --names chrom,start,end <in.txt | column_of end | xargs)" '200 400'
    fails 2 'distinct' chromdom import --names a,a,b in.txt
    refuses "two columns are named 'a'" 'g,a,a\nA,1,2\n'
    refuses 'a name is missing' 'chrom\tstart\tend\nchr1\t0\t9\t5\nchr1\t9\t20\t6\n'
    refuses 'line break' 'g,"a\nb"\nA,1\n'
    refuses 'more than 16384 columns' "$(seq -f 'c%.0f' -s , 16385)\n"
    same "$(printf 'g,,b\nA,1,2\n' | imported)" "$(table 'g column_2 b' 'A 1 2')"
}

@test "quoted cells may hold separators, quotes and line breaks, anywhere in a long table" {
    awk 'BEGIN { print "n,note"; while (i++ < 20000) printf "%d,\"a, \"\"b\"\"\nc\nd%d\"\n", i, i }' >in.csv
    chromdom import -q in.csv | chromdom view --format csv | cmp - in.csv
    same "$(printf 'g\tsize\nA\t5"\nB\tx\n' | imported | column_of size | head -1)" '5"'
    refuses 'line 3: a quote is never closed' 'g,a\nA,1\n"B,2\nC,3\n'
    refuses 'line 1: a quote is never closed' '"g,a\nA,1\n'
    refuses 'line 3: a quote stands in the middle' 'g,a\nA,1\n"B"x,2\n'
}

@test "a column that starts with many missing values takes the type of its first value" {
    awk 'BEGIN { print "n\ta\tb"; while (i++ < 30000) print i "\t" (i < 20000 ? "NA\tNA" : i < 24000 ? "x\t0.5" : "7\t1") }' >in.tsv
    for threads in 1 4; do imported -t "$threads" in.tsv | cmp - in.tsv; done
    sed -i '29000s/1$/y/' in.tsv
    fails 1 "line 29000: column 'b'" chromdom import -t 4 in.tsv
}

@test "a line past the limit is refused" {
    head -c 70000000 /dev/zero | tr '\0' x | gzip -1 >in.gz
    fails 1 'line 1: the line is longer than 64 MB' chromdom import in.gz
}

@test "a quote inside a plain cell is text, also beside a quoted cell" {
    printf 'g,size,note\nA,5",x\nB,7","y, z"\n' >in.csv
    same "$(imported in.csv)" $'g\tsize\tnote\nA\t5"\tx\nB\t7"\ty, z'
}

@test "quotes that are text do not hide where the rows of a long table end" {
    awk 'BEGIN { print "n\tnote\n0\t5\""; while (i++ < 20000) printf "%d\t\"a\nb\nc\"\n", i }' >in.tsv
    imported in.tsv | cmp - in.tsv
    sed '2s/.*/# a 5" note/' in.tsv | imported | cmp - <(sed 2d in.tsv)
}

@test "a quoted cell may have more lines than a block has records" {
    awk 'BEGIN { printf "n\tnote\n1\tx\n2\t\""; while (i++ < 9000) print "a"; print "b\"\n3\ty" }' >in.tsv
    imported in.tsv | cmp - in.tsv
}

@test "genes in BED are unquoted and trimmed as a table's cells are" {
    table 'chrom start end x' 'chr1 0 100 1' 'chr1 100 200 2' | chromdom import -q -o bins.crs
    printf '%b\n' '"chr1" 10 50 "a b" 0 "+"' 'chr1\t20\t50\t"B""ALPHA"\t0\t+' \
        'chr1\t30\t50\tc\xc2\xa0\t0\t+' 'chr1\t40\t50\tN/A\t0\t+' >genes.bed
    chromdom tss-window -q --no-merge --genes genes.bed --flank 10 bins.crs | chromdom view >out.tsv
    same "$(column_of name <out.tsv)" $'a b\nB"ALPHA\nc\nchr1:41-50:+'
}

@test "annotations keep a quote in a gene's name, and have no term for a missing cell" {
    table 'name state' 'B"ALPHA 1' 'b 1' 'c 2' 'd 2' | chromdom import -q -o genes.crs
    printf 'DB\tX\t%s\t\tGO:1\tREF\tIEA\t\tP\t"name\n' 'B"ALPHA' '"b"' >terms.gaf
    fails 0 'terms.gaf: 2 genes matched' chromdom enrich --terms terms.gaf genes.crs
    table 'b GO:1' 'c N/A' 'd N/A' >terms.tsv
    chromdom enrich -q --terms terms.tsv --min-size 1 genes.crs >out.tsv
    same "$(column_of term <out.tsv | sort -u)" GO:1
}
