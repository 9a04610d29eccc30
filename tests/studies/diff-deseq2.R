# Usage: Rscript diff-deseq2.R BINS.tsv WIDTH plain|background OUTPUT.tsv
# DESeq2 on windows, one mark at a time, with the samples named A* against those named B*. With
# "background" it also gets chromdom's local background as offsets, and so the copy number.
# A window's q is that of Simes' combination of its marks' p-values.
suppressMessages(library(DESeq2))
arguments <- commandArgs(TRUE)
bins <- read.delim(arguments[1])
width <- as.integer(arguments[2])
window <- paste(bins$chrom, format(bins$start %/% width * width, scientific = FALSE, trim = TRUE))
sums <- function(values) {
    sapply(split(seq_along(window), bins$sample), function(rows) rowsum(values[rows], window[rows])[, 1])
}
background <- sums(bins$background)
test <- function(mark) {
    counts <- sums(bins[[mark]])
    counts <- counts[, colSums(!is.na(counts)) > 0]
    usable <- complete.cases(counts, background) & rowSums(counts) >= 10
    design <- data.frame(condition = factor(substr(colnames(counts), 1, 1)))
    data <- DESeqDataSetFromMatrix(counts[usable, ], design, ~condition)
    if (arguments[3] == "background") {
        offsets <- background[usable, colnames(counts)]
        data <- estimateSizeFactors(data, normMatrix = offsets / exp(rowMeans(log(offsets))))
    }
    p <- rep(NA, nrow(counts))
    p[usable] <- results(DESeq(data, quiet = TRUE))$pvalue
    p
}
p <- sapply(grep("^H3", names(bins), value = TRUE), test)
simes <- apply(p, 1, function(row) if (all(is.na(row))) NA else min(p.adjust(na.omit(row), "BH")))
place <- read.table(text = rownames(background), col.names = c("chrom", "start"))
found <- data.frame(place, end = place$start + width, q = p.adjust(simes, "BH"))
write.table(na.omit(found), arguments[4], sep = "\t", quote = FALSE, row.names = FALSE)
