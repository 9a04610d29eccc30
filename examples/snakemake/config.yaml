# Copy this beside your data, and give it to snakemake with --configfile.
# Paths are taken from the working folder.

# A table of sample, mark, file and perhaps control, as chromdom-bin(1) describes it.
sheet: samples.tsv
# The chromosomes and their lengths. Needed where the files do not state them, as BED does not.
sizes: null
results: results

# With null, train chooses: for reads, enrichment over a local background, which uses the controls
# and allows for each library's depth. bernoulli binarises them first, as ChromHMM does.
emission: null
# Every number of states is trained from this many seeds, each in a job of its own.
states: [8, 10, 12, 15]
starts: 3
# Chromosomes that are kept out of training; the model that is likeliest on them is chosen.
# With none BIC chooses, and on whole genomes it nearly always takes the most states.
held_out: []

# More options for a filter, one word an item, such as  bin: [--min-mapq, 30]
options:
  bin: []
  binarize: []
  train: []
  decode: []
  report: []
