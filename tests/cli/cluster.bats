load helpers

# Three clusters of 50 points, which take turns.
blobs() {
    awk 'BEGIN { print "x\ty"
        for (i = 1; i <= 150; i++)
            printf "%.4f\t%.4f\n", i % 3 * 4 + sin(i * i) * 1.5, (i % 3 == 1) * 5 + cos(i * 7) * 1.5 }' |
        chromdom import -q
}

@test "cluster labels the records, the largest values first" {
    expected=$(seq 150 | awk '{ print ($1 - 1) % 3 + 1 }')
    same "$(blobs | chromdom cluster -k 3 | chromdom view | column_of cluster)" "$expected"
    same "$(blobs | chromdom cluster -k 3 --sample 60 --seed 5 | chromdom view | column_of cluster)" "$expected"
}

# clusGap(xy, kmeans, K.max = 6, B = 300, d.power = 2, spaceH0 = "original", nstart = 20) in R. Its
# logW is ours less log 2. Each gap has a sampling error of 0.003 on either side.
@test "the gap curve agrees with clusGap" {
    blobs | chromdom cluster -k 1-6 -n 300 --rule max >gap.tsv
    while read -r k log_w gap se chosen; do
        read -r -a ours < <(sed -n "$((k + 1))p" gap.tsv)
        near "$(awk -v w="${ours[1]}" 'BEGIN { print w - log(2) }')" "$log_w" 0.015
        near "${ours[3]}" "$gap" 0.02
        near "${ours[4]}" "$se" 0.01
        same "${ours[5]}" "$chosen"
    done <<END
1 7.234341 -0.1912 0.0552 0
2 6.496679 -0.1386 0.0527 0
3 5.139659 0.8377 0.0518 1
4 4.964673 0.6497 0.0509 0
5 4.769673 0.5816 0.0477 0
6 4.539921 0.5884 0.0483 0
END
}

@test "valleys and the standard-error rule find planted clusters, and none in even points" {
    for rule in valleys se; do
        same "$(blobs | chromdom cluster -k 2-5 -n 20 --rule $rule | column_of chosen | xargs)" "0 1 0 0"
        awk 'BEGIN { print "x\ty"; for (i = 0; i < 200; i++) print i * 0.7549 % 1 "\t" i * 0.5698 % 1 }' |
            chromdom import -q | chromdom cluster -k 1-4 -n 30 --rule $rule >gap.tsv
        same "$(column_of chosen <gap.tsv | xargs)" "1 0 0 0"
    done
}

@test "a best number at an end of the range, or outside it, is not chosen" {
    for range in 1-3 3-5 4-6; do
        blobs | chromdom cluster -q -k $range -n 5 >gap.tsv 2>said
        same "$(column_of chosen <gap.tsv | xargs)" "0 0 0"
        grep -q 'no number of clusters was found: the best is 3.* -k 1-[56]' said
    done
}

@test "shuffled columns keep the total sum of squares, and one column all of its clusters" {
    blobs | chromdom cluster -k 1-3 -n 20 --null permuted >gap.tsv
    same "$(column_of gap <gap.tsv | head -1)" 0
    between "$(column_of gap <gap.tsv | tail -1)" 0.5 2
    near "$(blobs | chromdom cluster -k 1-2 -n 20 --null permuted -c y | column_of gap | tail -1)" 0 1e-6
}

@test "cluster gives the same output at any number of threads" {
    blobs >blobs.crs
    for k in 5 1-4; do
        cmp <(chromdom cluster -k $k -n 10 -t 1 blobs.crs) <(chromdom cluster -k $k -n 10 -t 7 blobs.crs)
    done
}

@test "a record joins the centre that is nearest in the values that it has" {
    printf 'x\ty\n0\t0\n1\t1\n9\t9\n8\t8\nNA\t7\n2\tNA\nNA\tNA\n' | chromdom import -q >gaps.crs
    same "$(chromdom cluster -k 2 gaps.crs | chromdom view | column_of cluster | xargs)" "2 2 1 1 1 2 NA"
    fails 0 "4 clustered, 3 with a missing value" chromdom cluster -k 2 gaps.crs
    fails 1 "no value missing for k = 5: there are 4" chromdom cluster -k 5 gaps.crs
}

@test "cluster says when the values cannot be clustered" {
    printf 'x\n0\n0\n0\n9\n9\n9\n' | chromdom import -q >ties.crs
    fails 0 "only 2 clusters" chromdom cluster -k 5 ties.crs
    same "$(chromdom cluster -k 1-3 -n 5 --null permuted ties.crs | column_of gap | xargs)" "0 NA NA"
    printf 'x\n0\n1e200\n' | chromdom import -q >huge.crs
    fails 1 "too large to cluster" chromdom cluster -k 1 huge.crs
}

# log(kmeans(marks, k, nstart = 20)$tot.withinss) in R, and its mean over 30 uniform sets.
@test "the gap curve of the mouse table agrees with R" {
    slow_test
    need_data
    chromdom import -q "$DATA/mesc_7marks/genes.mm9.tsv.gz" |
        chromdom cluster -k 2-4 -n 20 -c H3K4me2,H3K4me3,H3K27me3,H3K9me3,H3K36me3 >gap.tsv
    while read -r line log_w expected; do
        near "$(column_of log_w <gap.tsv | sed -n "${line}p")" "$log_w" 1e-5
        near "$(column_of expected_log_w <gap.tsv | sed -n "${line}p")" "$expected" 0.012
    done <<END
1 30.340727 32.7011
2 29.926131 32.5382
3 29.623661 32.4090
END
}
