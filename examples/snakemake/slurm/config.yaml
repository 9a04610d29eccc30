# A profile for Snakemake 7:  snakemake --profile PATH/slurm
# Give your partition and account in SBATCH_PARTITION and SBATCH_ACCOUNT.
cluster: >-
  mkdir -p slurm-logs && sbatch --parsable --job-name=chromdom-{rule} --cpus-per-task={threads}
  --mem={resources.mem_mb}M --time={resources.runtime} --output=slurm-logs/{rule}-%j.log
cluster-status: job-status
cluster-cancel: scancel
jobs: 100
max-status-checks-per-second: 5
# Shared file systems may show a file late.
latency-wait: 60
rerun-incomplete: true
keep-going: true

set-threads:
  - bin=4
  - gather=2
  - train=8
  - score=2
  - decode=2
  - report=2
# Megabytes, and minutes. Training keeps to half of its memory and spools the rest to TMPDIR.
set-resources:
  - bin:mem_mb=2000
  - bin:runtime=120
  - gather:mem_mb=1000
  - gather:runtime=60
  - train:mem_mb=8000
  - train:runtime=720
  - score:mem_mb=4000
  - score:runtime=60
  - decode:mem_mb=2000
  - decode:runtime=60
  - report:mem_mb=4000
  - report:runtime=120
