load helpers
load helpers_rows

genes() {
    stream genes.crs 'chrom start end name kind x y 5p-end' \
        'chr1 0 10 Hoxa1 coding 1 2 0' 'chr1 20 30 Hoxb2 x -1 -1 1' 'chr2 0 10 Olfr3 NA NA 0 0' \
        'chrY 5 10 Sry coding 3 2 1'
}

kept() {
    chromdom select -q --where "$1" genes.crs | cells name
}

@test "numbers compare with numbers and with each other" {
    genes
    same "$(kept 'x>1')/$(kept 'x >= 1')/$(kept 'x<-0.5')/$(kept 'x<=1e0')" 'Sry/Hoxa1|Sry/Hoxb2/Hoxa1|Hoxb2'
    same "$(kept 'x=y')/$(kept 'x!=y')/$(kept 'x in (3, -1)')" 'Hoxb2/Hoxa1|Sry/Hoxb2|Sry'
    # shellcheck disable=SC2016
    same "$(kept '`5p-end`')/$(kept 'y')/$(kept 'y<`5p-end`')" 'Hoxb2|Sry/Hoxa1|Hoxb2|Sry/Hoxb2'
}

@test "text compares, matches globs, and includes the chromosome" {
    genes
    same "$(kept 'name~Hox[a-d]*')/$(kept 'name !~ "*r*"')/$(kept 'name<Ol')" 'Hoxa1|Hoxb2/Hoxa1|Hoxb2/Hoxa1|Hoxb2'
    same "$(kept 'kind==x')/$(kept "kind=='coding'")/$(kept 'name<kind')" 'Hoxb2/Hoxa1|Sry/Hoxa1|Hoxb2|Sry'
    same "$(kept 'chrom==2')/$(kept 'chrom not in (chr1,chrY,chrM)')/$(kept 'chrom~*Y')" 'Olfr3/Olfr3/Sry'
}

@test "not binds before and, and that before or" {
    genes
    same "$(kept 'x<0 or y==2 and x>2')" 'Hoxb2|Sry'
    same "$(kept '(x<0 || y==2) && x>2')" 'Sry'
    same "$(kept 'NOT y==2 AND chrom==chr1')" 'Hoxb2'
    same "$(chromdom select --where 'y==2' --where '!(x>2)' genes.crs | cells name)" 'Hoxa1'
}

@test "a missing value is neither true nor false, and is counted" {
    genes
    same "$(kept 'not x>0')/$(kept 'x>0 or y==0')/$(kept 'kind!=coding')" 'Hoxb2/Hoxa1|Olfr3|Sry/Hoxb2'
    same "$(kept 'x==NA')/$(kept 'kind==""')/$(kept 'kind!=NA and x!=NA and x<0')" 'Olfr3/Olfr3/Hoxb2'
    fails 0 '2 records kept, 1 dropped by the condition, 1 dropped for a missing value' \
        chromdom select --where 'x>0' genes.crs
    fails 0 'no record meets' chromdom select -q --where 'x>9' genes.crs
}

@test "selection agrees with awk across many blocks" {
    many_bins bins.crs 20000
    chromdom select --where 'n>=2 and (x<0 or chrom==chr2)' bins.crs | chromdom view --no-header -c chrom,start,n |
        cmp - <(awk 'NR > 1 && $4 >= 2 && ($5 < 0 || $1 == "chr2")' bins.crs.tsv | cut -f1,2,4)
}

@test "a faulty condition says what was expected" {
    genes
    fails 2 'expected a value at the end' chromdom select --where 'x>' genes.crs
    fails 2 "or ')' at the end" chromdom select --where '(x>1' genes.crs
    fails 2 "at '<3'" chromdom select --where 'x>1<3' genes.crs
    fails 2 'closing quote' chromdom select --where "name=='a" genes.crs
    fails 2 'expected a column' chromdom select --where '' genes.crs
    fails 2 'expected a comparison' chromdom select --where 'name' genes.crs
    fails 2 "expected '('" chromdom select --where 'x in 1' genes.crs
    fails 2 'less nesting' chromdom select --where "$(printf '(%.0s' {1..5000})" genes.crs
    fails 1 "no column matches 'z'" chromdom select --where 'z>1' genes.crs
    fails 1 "a column of numbers, not '1x'" chromdom select --where 'x>1x' genes.crs
    fails 1 'holds text' chromdom select --where 'name>5' genes.crs
    fails 1 'matches text' chromdom select --where 'x~1*' genes.crs
}

@test "-c keeps coordinates and ids, and --drop removes" {
    genes
    same "$(chromdom select -c chrom,y,x genes.crs | chromdom view | head -1 | flat)" 'chrom start end name y x'
    same "$(chromdom select --drop '[xy],kind' genes.crs | chromdom view | head -1 | flat)" 'chrom start end name 5p-end'
    fails 1 'cannot be dropped' chromdom select --drop start genes.crs
}

@test "controls follow their signals, and library sizes their samples" {
    for cell in A B; do
        table in/${cell}_chr1_signal.txt "$cell chr1" 'k4 k9' "3 1" "$([ $cell = A ] && echo 4 || echo 9) 1"
        table in/${cell}_chr1_controlsignal.txt "$cell chr1" Control 1 2
    done
    chromdom import in -o bins.crs
    same "$(chromdom select -c k4 bins.crs | chromdom view | head -1 | flat)" 'sample chrom start end k4 control'
    same "$(chromdom select --drop control bins.crs | attribute k4 control)" null
    same "$(chromdom select --where 'sample==B and k4>3' bins.crs | attribute k4 library_size)" '[12]'
    same "$(chromdom select --where 'sample==B or k4>3' bins.crs | cells sample,k4)" 'A 4|B 3|B 9'
}

@test "--shuffle moves whole records over fixed positions, inside each sample" {
    seq 0 19999 | awk 'BEGIN { print "sample\tchrom\tstart\tend\tname\tx" }
        { print ($1 < 18000 ? "A" : "B") "\tchr" $1 % 2 "\t" $1 "\t" $1 + 5 "\tg" $1 "\t" $1 }' |
        chromdom import -q -o genes.crs
    chromdom select --shuffle genes.crs -o shuffled.crs
    cmp <(cells sample,chrom,start,end <genes.crs) <(cells sample,chrom,start,end <shuffled.crs)
    cmp <(chromdom view -c sample,name,x genes.crs | sort) <(chromdom view -c sample,name,x shuffled.crs | sort)
    between "$(chromdom view shuffled.crs | awk '$3 % 2 == $6 % 2' | wc -l)" 9700 10300
    chromdom select --shuffle -t 7 genes.crs -o again.crs
    cmp shuffled.crs again.crs
    [ "$(chromdom select --shuffle --seed 2 genes.crs | cells x)" != "$(cells x <shuffled.crs)" ]
}
