# Copy this beside your data, and give it to snakemake with --configfile.
# Paths are taken from the working folder.

# A table of sample, condition, mark, file and perhaps control, as chromdom-bin(1) describes it.
sheet: samples.tsv
# The chromosomes and their lengths. Needed where the files do not state them, as BED does not.
sizes: null
results: results

# BED files of places to leave out, and of the only places to study.
blacklist: null
regions: null
# The genes, as GTF, GFF3, BED or genePred.
genes: null
# These two need the genes: a table with a row for each gene, and a GMT or GAF file of their terms.
expression: null
terms: null

# Pairs of conditions to compare, such as [[control, treated], [control, knockout]]; [] is none.
# With null, a condition with a name such as control or WT is compared with each other one. If none
# has such a name, every pair is compared, or, past five conditions, the first with each other one.
contrasts: null

# With null, train chooses: for reads, enrichment over a local background, which uses the controls
# and allows for each library's depth. bernoulli binarises them first, as ChromHMM does.
emission: null
# Every number of states is trained from this many seeds, each in a job of its own.
states: [8, 10, 12, 15]
starts: 3
# How to choose among them, as in chromdom-train(1): persistence, replicates or bic. With null it is
# persistence, or the likelihood of the held-out chromosomes if there are any.
criterion: null
# Chromosomes that are kept out of training, and on which the choice is made.
held_out: []

# More options for a filter, one word an item, such as  bin: [--min-mapq, 30]  or  diff: [--fdr, 0.1]
options:
  bin: []
  binarize: []
  qc: []
  train: []
  decode: []
  consensus: []
  diff: []
  annotate: []
  join: []
  enrich: []
  report: []
