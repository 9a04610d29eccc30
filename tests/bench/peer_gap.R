# Times the k-means runs of the gap statistic: peer_gap.R TABLE SETS
# Prints the seconds for one reference set of 1 to 8 clusters, and its mean log W at 3 clusters.
arguments <- commandArgs(TRUE)
data <- as.matrix(read.delim(arguments[1]))
sets <- as.integer(arguments[2])
set.seed(1)
seconds <- system.time(squares <- replicate(sets, {
    reference <- apply(data, 2, function(column) runif(nrow(data), min(column), max(column)))
    sapply(1:8, function(k) suppressWarnings(kmeans(reference, k))$tot.withinss)
}))[["elapsed"]]
cat(seconds / sets, mean(log(squares[3, ])), "\n")
