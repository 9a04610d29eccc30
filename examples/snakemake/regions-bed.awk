# A table of regions as BED, with names such as Sox2:enhancer_to_quiescent.
BEGIN { FS = OFS = "\t" }

NR == 1 {
    for (i = 1; i <= NF; i++) column[$i] = i
    next
}

{
    name = $column["change"]
    if ("gene" in column && $column["gene"] != "NA") name = $column["gene"] ":" name
    gsub(/ /, "_", name)
    print $column["chrom"], $column["start"], $column["end"], name
}
