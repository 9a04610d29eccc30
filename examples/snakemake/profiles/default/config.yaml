# Snakemake reads this by itself.
show-failed-logs: true
# The default scheduler starts a solver of linear programs for each step, which these jobs do not need.
scheduler: greedy
