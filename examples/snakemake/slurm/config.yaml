# A profile for Snakemake 9 and its Slurm executor:  snakemake --profile PATH/slurm
__use_yte__: true
__definitions__:
  - from os import environ

executor: slurm
# squeue answers on every cluster, and sacct only on one that keeps accounts.
slurm-status-command: squeue
slurm-jobname-prefix: chromdom
slurm-logdir: slurm-logs
jobs: 100
# Shared file systems may show a file late.
latency-wait: 60
rerun-incomplete: true
keep-going: true

# Megabytes, and minutes.
default-resources:
  mem_mb: 2000
  runtime: 60
  # The executor would override these variables with a partition and an account of its own choice.
  ?if environ.get("SBATCH_PARTITION"):
    slurm_partition: ?repr(environ["SBATCH_PARTITION"])
  ?if environ.get("SBATCH_ACCOUNT"):
    slurm_account: ?repr(environ["SBATCH_ACCOUNT"])
set-resources:
  bin: {runtime: 120}
  gather: {mem_mb: 1000}
  # Training keeps to half of its memory and spools the rest to TMPDIR.
  train: {mem_mb: 8000, runtime: 720}
  choose: {mem_mb: 4000}
  qc: {mem_mb: 4000}
  consensus: {mem_mb: 4000}
  confidence: {mem_mb: 4000}
  diff: {mem_mb: 4000, runtime: 240}
  report: {mem_mb: 4000, runtime: 120}
