load helpers
load helpers_rows

pair() {
    stream a.crs 'chrom start end x y' 'chr1 0 200 3 1' 'chr1 200 400 4 0' 'chr2 0 200 5 1'
    stream b.crs 'chrom start end y x' '1 0 200 0 10' '1 200 400 1 20'
}

@test "samples follow one another, with columns and chromosomes matched by name" {
    pair
    same "$(chromdom cat a.crs second=b.crs | chromdom view | flat)" \
        'sample chrom start end x y|a chr1 0 200 3 1|a chr1 200 400 4 0|a chr2 0 200 5 1|second chr1 0 200 10 0|second chr1 200 400 20 1'
    same "$(chromdom cat a.crs b.crs | chromdom cat old=- <(cat b.crs) | chromdom view --format header | jq -c .samples)" \
        '["old_a","old_b","sample2"]'
}

@test "counts get library sizes from their totals, and keep those they have" {
    pair
    chromdom cat a.crs - <b.crs >both.crs
    same "$(attribute x library_size <both.crs) $(attribute y library_size <both.crs)" '[12,45] null'
    same "$(chromdom select --where 'x>4' both.crs | chromdom cat - c=a.crs | attribute x library_size)" '[12,45,12]'
    chromdom scale --sqrt -c x a.crs -o root.crs
    fails 0 'only some streams know the library size of x' chromdom cat both.crs root.crs -o mixed.crs
    same "$(attribute x library_size <mixed.crs)" null
}

@test "a lacking column is an error, or missing with --fill" {
    stream a.crs 'name x' 'p 1.5'
    stream b.crs 'name note y' 'q hello 2'
    fails 1 'a.crs lacks the column note' chromdom cat a.crs b.crs
    same "$(chromdom cat --fill a.crs b.crs | cells name,x,note,y)" 'p 1.5 NA NA|q NA hello 2'
}

@test "streams that do not belong together are refused" {
    pair
    stream wide.crs 'chrom start end x y' 'chr1 0 400 3 1' 'chr1 400 800 3 1'
    stream genes.crs 'chrom start end name x y' 'chr1 0 400 g 3 1'
    stream text.crs 'chrom start end name x y' 'chr1 0 400 g high 1'
    stream symbol.crs 'chrom start end symbol x y' 'chr1 0 400 g 3 1'
    stream plain.crs 'name x y' 'g 3 1'
    stream worm.crs 'chrom start end x y' 'IV 0 200 3 1' 'IV 200 400 3 1'
    fails 1 'bins of 200 bases, and wide.crs of 400' chromdom cat a.crs wide.crs
    fails 1 'a.crs has bins, and genes.crs has genes' chromdom cat a.crs genes.crs
    fails 1 'x holds text in text.crs' chromdom cat genes.crs text.crs
    fails 1 'what the column symbol is for' chromdom cat genes.crs symbol.crs
    fails 1 'do not place their records' chromdom cat genes.crs plain.crs
    fails 1 IV chromdom cat a.crs worm.crs
    fails 1 "two samples are named 'a'" chromdom cat a.crs a.crs
    fails 2 'expected NAME=STREAM' chromdom cat =a.crs
    table k4.bed 'chr1 0 50 read 0 +'
    chromdom bin --sizes <(printf 'chr1\t1000\n') k4.bed -o short.crs
    chromdom bin --sizes <(printf 'chr1\t2000\n') k4.bed -o long.crs
    fails 1 'different assemblies' chromdom cat short.crs long.crs
}

@test "a model is passed on only when all streams share it" {
    pair
    chromdom train -q -k 1 -e gaussian:x a.crs -o first.crs
    chromdom train -q -k 1 -e gaussian:x b.crs -o second.crs
    same "$(chromdom cat p=first.crs q=first.crs | chromdom view --format model | jq .states)" 1
    same "$(chromdom cat first.crs second.crs | chromdom view --format header | jq .model)" null
    fails 0 'states may not mean the same' chromdom cat <(chromdom decode first.crs) <(chromdom decode second.crs)
}

@test "more files than a process may hold open" {
    pair
    (ulimit -n 32 && chromdom cat {1..60}=a.crs -o many.crs)
    same "$(chromdom view --no-header many.crs | wc -l)" 180
}

@test "--stack puts samples side by side, and a lacking chromosome is missing" {
    pair
    expected='chrom start end a_x a_y b_y b_x|chr1 0 200 3 1 0 10|chr1 200 400 4 0 1 20|chr2 0 200 5 1 NA NA'
    same "$(chromdom cat --stack a.crs b.crs | chromdom view | flat)" "$expected"
    chromdom cat a.crs b.crs | chromdom cat --stack - -o stacked.crs
    same "$(cells b_x <stacked.crs) $(attribute b_x library_size <stacked.crs)" '10|20|NA [45]'
    same "$(chromdom cat --stack <(chromdom select -c x a.crs) <(chromdom select -c y b.crs) | cells x,y)" '3 0|4 1|5 NA'
}

@test "--stack pairs records however they were cut into blocks" {
    many_bins bins.crs 20000
    chromdom select --where 'start>=1000' bins.crs -o late.crs
    chromdom view late.crs | chromdom import -q -o again.crs
    chromdom cat --stack late.crs again.crs | chromdom view --no-header |
        awk '$4 != $6 || $5 != $7 { exit 1 } END { exit NR != 39990 }'
}

@test "--stack refuses records that differ" {
    stream a.crs 'name x' 'p 1' 'q 2'
    stream swapped.crs 'name x' 'q 1' 'p 2'
    stream fewer.crs 'name x' 'p 1'
    stream nameless.crs x 1 2
    fails 1 'a and swapped do not have the same records' chromdom cat --stack a.crs swapped.crs
    fails 1 'a and fewer do not have the same records' chromdom cat --stack a.crs fewer.crs
    fails 1 'strand or id columns' chromdom cat --stack a.crs nameless.crs
    fails 1 'two columns would be named a_x' chromdom cat --stack a.crs a.crs
    fails 2 'does not go with' chromdom cat --stack --fill a.crs
}

# counts NAME BINS TIMES: simulated counts of two states that take turns, at TIMES the depth.
counts() {
    awk -v OFS='\t' -v bins="$2" -v times="$3" 'BEGIN {
        srand(1); print "chrom", "start", "end", "a", "b"
        for (i = 0; i < bins; i++) {
            high = int(i / 50) % 2
            print "chr1", i * 200, i * 200 + 200, times * int(rand() * (high ? 24 : 8)), times * int(rand() * (high ? 6 : 12))
        }
    }' | chromdom import -q -o "$1.crs"
}

@test "tables imported apart get the same states, whatever their depth and length" {
    counts whole 3000 1 && counts deep 3000 2 && counts short 600 1
    chromdom cat whole.crs deep.crs short.crs | chromdom train -q -k 2 | chromdom decode -q -o all.crs
    between "$(chromdom compare -q --samples whole,deep all.crs | column_of agreement)" 0.99 1
    between "$(chromdom compare -q --samples whole,short all.crs | column_of agreement)" 0.99 1
}
