"""Each job beside its peer, on the same input and cores. A job fails if their answers differ."""
import json
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np

from measure import (
    Cost,
    fitted_likelihood,
    make,
    model,
    passes,
    print_machine,
    print_row,
    print_titles,
    shell,
    show,
    simulated,
    timed,
)

HERE = Path(__file__).parent
PEERS = Path(os.environ["BENCH_PEERS"]) / "bin"
SAMPLE = "/usr/share/doc/chromhmm/examples/SAMPLEDATA_HG18"
MAKE_READS = f"/usr/bin/python3 {HERE}/make_reads.py {{}}"
ITERATIONS = 100
PEER_ITERATIONS = 2


def require(agrees, *figures):
    if not agrees:
        sys.exit(f"the answers differ: {figures}")


def require_close(ours, theirs, tolerance=1e-7):
    require(abs(ours - theirs) <= tolerance * abs(theirs), ours, theirs)


def ours(command, before="true"):
    """Timed with the widest instruction set, and held to AVX2."""
    return [
        timed(prefix + command, before=before) for prefix in ("export CHROMDOM_SIMD=avx2; ", "")
    ]


def each(costs, count):
    return [cost._replace(seconds=cost.seconds / count) for cost in costs]


def chromhmm():
    costs = ours(
        f"chromdom import -q --format chromhmm {SAMPLE} | chromdom train -q -k 10 --save "
        "fitted.json | chromdom decode --method posterior | chromdom view --format segments "
        "-o segments/",
        before="rm -rf segments",
    )
    peer = timed(
        f"ChromHMM LearnModel -p 2 -noimage -noenrich -noautoopen {SAMPLE} learned 10 hg18",
        repeats=1,
    )
    theirs = float(Path("learned/model_10.txt").read_text().split()[3])
    require(fitted_likelihood() >= theirs, fitted_likelihood(), theirs)
    return "ChromHMM's sample, 10 states, text to segments", "ChromHMM", 50, costs, peer


def hmmlearn(task, source, stream):
    table = make(f"{stream}.tsv", f"chromdom view -c 'chrom,m*' --no-header {stream} -o {{}}")
    cost = timed(
        f"{PEERS}/python {HERE}/peer_hmmlearn.py {task} {source} {table} {PEER_ITERATIONS}",
        repeats=1,
    )
    seconds, *answer = map(float, cost.output.split())
    return cost._replace(seconds=seconds), answer


def em_pass(family, states, marks, records, target):
    source, stream = simulated(family, states, marks, records)
    peer, (theirs,) = hmmlearn("fit", source, stream)
    shell(passes(source, stream, PEER_ITERATIONS))
    require_close(fitted_likelihood(), theirs)
    costs = each(ours(passes(source, stream, ITERATIONS)), (ITERATIONS + 1) * records)
    return (
        f"EM pass, {family}, {states} × {marks}, a record",
        "hmmlearn",
        target,
        costs,
        *each([peer], PEER_ITERATIONS * records),
    )


def negbin():
    source, stream = simulated("negbin", 15, 10, 10**6)
    costs = ours(passes(source, stream, ITERATIONS))
    overdispersed = fitted_likelihood()
    peer = timed(passes(model("poisson", 15, 10), stream, ITERATIONS))
    require(overdispersed > fitted_likelihood(), overdispersed, fitted_likelihood())
    *costs, peer = each([*costs, peer], (ITERATIONS + 1) * 10**6)
    return "EM pass, negbin, 15 × 10, a record", "our poisson", 0.5, costs, peer


def decode():
    records = 4 * 10**6
    source, stream = simulated("gaussian", 15, 10, records)
    costs = ours(f"chromdom decode --model {source} {stream} -o decoded.crs", "rm -f decoded.crs")
    peer, _ = hmmlearn("decode", source, stream)
    shell("chromdom view -c state --no-header decoded.crs | cmp - peer.states")
    *costs, peer = each([*costs, peer], records)
    return (
        "decode, gaussian, 15 × 10, file to file, a record",
        "hmmlearn, in memory",
        20,
        costs,
        peer,
    )


def regression():
    _, predictors = simulated("gaussian", 1, 70, 17020, sequences=1)
    source = model("regression", 2, 70)
    stream = make("regression.crs", f"chromdom simulate -q --model {source} {predictors} -o {{}}")
    table = make("regression.tsv", f"chromdom view -c 'y,m*' {stream} -o {{}}")
    start = json.loads(Path(source).read_text())
    values = start["emissions"][0]["parameters"]
    states = [
        [*values["intercept"][k], *values["coefficients"][k][0], values["variance"][k][0] ** 0.5]
        for k in range(2)
    ]
    np.savetxt("start.txt", np.concatenate([start["initial"], *start["transition"], *states]))
    peer = timed(f"{PEERS}/Rscript {HERE}/peer_depmix.R {table} start.txt", repeats=1)
    seconds, theirs = map(float, peer.output.split())
    shell(passes(source, stream, 0))
    require_close(fitted_likelihood(), theirs)
    costs = each(ours(passes(source, stream, ITERATIONS)), ITERATIONS + 1)
    return "EM pass, regression, 17,020 × 70", "depmixS4", 25, costs, peer._replace(seconds=seconds)


def bin_reads(files, threads, target):
    bams = [make(f"reads{i}.bam", f"{MAKE_READS} --seed {i + 1}") for i in range(files)]
    costs = ours(f"chromdom bin -q {' '.join(bams)} -o bins.crs", "rm -f bins.crs")
    peer = timed("; ".join(f"samtools view -c {threads} {bam}" for bam in bams))
    header = json.loads(shell("chromdom view --format header bins.crs"))
    counted = [sum(header["history"][0]["counts"][bam].values()) for bam in bams]
    require(counted == [int(count) for count in peer.output.split()], counted, peer.output)
    return f"bin, {files} × 5 million reads", f"samtools view -c {threads}", target, costs, peer


def windows():
    tracks = " ".join(make(f"track{i}.bw", f"{MAKE_READS} --seed {i + 1}") for i in range(7))
    genes = make("genes.bed", MAKE_READS)
    costs = ours(
        f"chromdom bin -q {tracks} | chromdom tss-window -q --genes {genes} --flank 1000 "
        "--step 200 | chromdom view -c 'name,track*' --no-header -o windows.tsv"
    )
    peer = timed(
        f"computeMatrix reference-point -q -p 2 -S {tracks} -R {genes} -a 1000 -b 1000 -bs 200 "
        "--missingDataAsZero -o matrix.gz",
        repeats=1,
    )
    found = np.loadtxt(shell("LC_ALL=C sort windows.tsv | cut -f 2-").splitlines())
    theirs = np.loadtxt(
        shell("zcat matrix.gz | sed 1d | cut -f 4,7- | LC_ALL=C sort | cut -f 2-").splitlines()
    )
    require(found.shape == theirs.shape and np.allclose(found, theirs, 1e-4, 1e-5), found, theirs)
    return "7 bigWigs to 70 windows of 17,000 genes", "computeMatrix -p 2", 16, costs, peer


def table():
    _, stream = simulated("gaussian", 15, 10, 10**6)
    rounded = "'NR > 1 { for (i = 4; i <= NF; i++) $i += 0 } 1'"
    source = make("table.tsv", f"chromdom view {stream} | mawk -v OFS='\\t' {rounded} >{{}}")
    costs = ours(f"chromdom import -q {source} | chromdom view >ours.tsv", "rm -f ours.tsv")
    peer = timed(f"mawk -v OFS='\\t' {rounded} {source} >theirs.tsv", repeats=1)
    found, theirs = (
        np.loadtxt(path, skiprows=1, usecols=range(1, 13)) for path in ("ours.tsv", "theirs.tsv")
    )
    require(np.array_equal(found, theirs))
    return "import and view, 1 million × 13", "mawk", 1.5, costs, peer


def gap():
    genes = Path(os.environ.get("CHROMDOM_TEST_DATA", "")) / "mesc_7marks/genes.mm9.tsv.gz"
    if not genes.exists():
        return None
    marks = "H3K4me2,H3K4me3,H3K27me3,H3K9me3,H3K36me3"
    costs = ours(f"chromdom import -q {genes} | chromdom cluster -q -k 1-8 -c {marks}")
    shell(f"chromdom import -q {genes} | chromdom view -c {marks} -o marks.tsv")
    peer = timed(f"{PEERS}/Rscript {HERE}/peer_gap.R marks.tsv 50", repeats=1)
    seconds, theirs = map(float, peer.output.split())
    titles, *rows = (line.split("\t") for line in costs[-1].output.splitlines())
    require_close(float(rows[2][titles.index("expected_log_w")]), theirs, 1e-3)
    return (
        "gap statistic, mouse table, 1,000 sets",
        "R kmeans, from 50 sets",
        25,
        costs,
        Cost(1000 * seconds, peer.megabytes),
    )


JOBS = {
    "chromhmm": chromhmm,
    "gaussian-3": partial(em_pass, "gaussian", 3, 5, 10**6, 40),
    "gaussian-15": partial(em_pass, "gaussian", 15, 10, 10**6, 50),
    "gaussian-100": partial(em_pass, "gaussian", 100, 32, 200000, 50),
    "poisson": partial(em_pass, "poisson", 15, 10, 10**6, 200),
    "negbin": negbin,
    "decode": decode,
    "regression": regression,
    "bam": partial(bin_reads, 1, "-@2", 1),
    "bams": partial(bin_reads, 4, "", 1.7),
    "windows": windows,
    "table": table,
    "gap": gap,
}


def main():
    print_machine()
    print_titles(
        "job", "chromdom", "peer", "its time", "ratio", "with AVX2", "target", "MB", "peer's MB"
    )
    for name in sys.argv[1:] or JOBS:
        result = JOBS[name]()
        if not result:
            print_row(name, "skipped: CHROMDOM_TEST_DATA is not set")
            continue
        job, peer_name, target, (narrow, wide), peer = result
        print_row(
            job,
            show(wide.seconds),
            peer_name.strip(),
            show(peer.seconds),
            f"{peer.seconds / wide.seconds:.3g}×",
            f"{peer.seconds / narrow.seconds:.3g}×",
            f"{target}×",
            round(wide.megabytes),
            round(peer.megabytes),
        )


if __name__ == "__main__":
    main()
