#!/usr/bin/python3
"""Measure diff's power and false calls, on simulated studies and on real replicates.

A call is false if it touches no true difference, and a difference is found if a call touches it.
The real sets need CHROMDOM_TEST_DATA, and the job `deseq2` needs R with DESeq2.
"""

import argparse
import gzip
import itertools
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("CHROMDOM_TEST_DATA", "")).resolve()
SIX = ("A1", "A2", "A3", "B1", "B2", "B3")
FOUR = ("A1", "A2", "B1", "B2")
UNCHANGED = "--changed 0 --weak-efficiency 1"
# Each study's options, and the samples and options of each diff that is run on it.
STUDIES = {
    "default": ("", {"3:3": (SIX, ""), "2:2": (FOUR, ""), "2:3": (SIX[1:], "")}),
    "harsh": ("--world harsh", {"3:3": (SIX, ""), "2:2": (FOUR, "")}),
    "shallow": ("--b-depth 0.3", {"3:3": (SIX, "")}),
    "donors": ("--batch-sites 0.8", {"3:3": (SIX, ""), "paired": (SIX, "--block replicate")}),
    "unchanged": (f"{UNCHANGED} --b-depth 0.4 --b-efficiency 0.6",
                  {"3:3": (SIX, ""), "2:2": (FOUR, "")}),
    "harsh unchanged": (f"--world harsh {UNCHANGED} --b-depth 0.4 --b-efficiency 0.75",
                        {"3:3": (SIX, ""), "2:2": (FOUR, "")}),
}


def shell(command):
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command}\n{done.stderr}")
    return done.stdout


def intervals(text):
    rows = (line.split("\t") for line in text.splitlines())
    return [(row[0], int(row[1]), int(row[2]), *map(float, row[3:]))
            for row in rows if row[1].isdigit()]


def diff_command(stream, first, second, options=""):
    Path("design.tsv").write_text("sample\tcondition\n" + "".join(
        f"{sample}\t{group}\n" for group, samples in zip("AB", (first, second))
        for sample in samples))
    return f"chromdom diff --design design.tsv --contrast A,B {options} {stream}"


def diff(*arguments):
    return intervals(shell(diff_command(*arguments) + " | chromdom view -c chrom,start,end"))


def judge(calls, truth):
    """The calls, the false ones among them, the differences, and those that were found."""
    hits = [{index for index, true in enumerate(truth)
             if true[0] == call[0] and true[1] < call[2] and call[1] < true[2]} for call in calls]
    return len(calls), hits.count(set()), len(truth), len(set().union(*hits))


def show(name, results):
    calls, false, true, found = np.array(results, float).T
    text = f"{name}\t{len(results)} runs\tcalls {calls.mean():.1f} (most {calls.max():.0f})"
    if true.all():
        text += (f"\tfalse {false.sum() / max(calls.sum(), 1):.1%}"
                 f" (most {(false / np.maximum(calls, 1)).max():.1%})"
                 f"\tfound {found.sum() / true.sum():.1%} (least {(found / true).min():.1%})")
    print(text, flush=True)


def simulate(options, seed):
    shell(f"/usr/bin/python3 {HERE}/../quality/simulate_study.py . {options} --seed {seed}\n"
          "chromdom bin --sheet sheet.tsv --sizes genome.sizes --blacklist blacklist.bed"
          " -o bins.crs && chromdom train -k 10 bins.crs | chromdom decode -o decoded.crs")
    return intervals(Path("truth/differences.bed").read_text())


def halves(samples):
    return [[sample for sample in samples if sample[0] == group] for group in "AB"]


def simulated(seeds):
    for name, (options, runs) in STUDIES.items():
        results = {}
        for seed in seeds:
            truth = simulate(options, seed)
            for run, (samples, extra) in runs.items():
                results.setdefault(run, []).append(
                    judge(diff("decoded.crs", *halves(samples), extra), truth))
            if name not in ("default", "unchanged"):
                continue
            shell("chromdom segment decoded.crs -o segments.crs && chromdom binarize bins.crs"
                  " | chromdom train -k 10 | chromdom decode -o binarised.crs")
            for run in ("segments", "binarised"):
                results.setdefault(run, []).append(judge(diff(run + ".crs", *halves(SIX)), truth))
        for run, each in results.items():
            show(f"{name}, {run}", each)


def named(command):
    return set(shell(f"{command} | chromdom view -c name").split()[1:])


def decode_genes(name, command):
    """Where train stops over a sample's scale, say so, and run what it advises for depth."""
    try:
        shell(f"{command} -o genes.crs")
    except SystemExit as error:
        if "depth cannot be told" not in str(error):
            raise
        print(f"{name}: train stopped, and was run again with --depth fit")
        shell(f"{command.replace('train', 'train --depth fit')} -o genes.crs")


def genes(seeds):
    """A gene has changed if a true difference lies within 2 kb of its TSS."""
    scores = "chromdom tss-window --genes genes.bed bins.crs"
    fitted = "chromdom train -k 5 | chromdom decode"
    logs = "chromdom scale --log1p"
    routes = {"annotate": "chromdom annotate --genes genes.bed decoded.crs",
              "raw scores": f"{scores} | {fitted}",
              "log scores": f"{scores} | {logs} | {fitted}",
              "raw scores, no control": f"{scores} | chromdom select --drop control | {fitted}"}
    for name, (options, runs) in STUDIES.items():
        if name == "donors":
            continue
        results = {}
        for seed in seeds:
            truth = simulate(options, seed)
            rows = (line.split() for line in shell(
                f"{scores} | chromdom view -c chrom,tss,name").splitlines()[1:])
            true = {gene for chrom, tss, gene in rows
                    if judge([(chrom, int(tss) - 2000, int(tss) + 2000)], truth)[3]}
            for route, command in routes.items():
                decode_genes(f"{name}, {route}, seed {seed}", command)
                for run, (samples, _) in runs.items():
                    calls = named(diff_command("genes.crs", *halves(samples)))
                    results.setdefault(f"{route}, {run}", []).append(
                        (len(calls), len(calls - true), len(true), len(calls & true)))
        for run, each in results.items():
            show(f"{name}, {run}", each)


def merged(windows):
    regions = []
    for chrom, start, end, _ in sorted(windows):
        if regions and regions[-1][0] == chrom and regions[-1][2] == start:
            start = regions.pop()[1]
        regions.append((chrom, start, end))
    return regions


def deseq2(seeds):
    """At its own q of 0.05, and at the cut that finds most with at most 5% false."""
    results = {}
    for seed in seeds:
        truth = simulate("", seed)
        results.setdefault("diff", []).append(judge(diff("decoded.crs", *halves(SIX)), truth))
        shell("chromdom view decoded.crs -o bins.tsv")
        for width, offsets in itertools.product((1000, 2000), ("plain", "background")):
            shell(f"Rscript {HERE}/diff-deseq2.R bins.tsv {width} {offsets} windows.tsv")
            windows = intervals(Path("windows.tsv").read_text())
            cuts = [judge(merged(row for row in windows if row[3] <= cut), truth)
                    for cut in (0.05, *np.geomspace(1e-40, 0.3, 200))]
            sound = [cut for cut in cuts if cut[1] <= 0.05 * cut[0]] or [(0, 0, len(truth), 0)]
            name = f"DESeq2, {width} bases, {offsets}"
            results.setdefault(name + ", q 0.05", []).append(cuts[0])
            results.setdefault(name + ", best cut", []).append(max(sound, key=lambda cut: cut[3]))
    for name, each in results.items():
        show(name, each)


def splits(samples, size):
    for first in itertools.combinations(samples, size):
        if 2 * size != len(samples) or samples[0] in first:
            yield first, [sample for sample in samples if sample not in first]


def show_splits(name, stream, samples, size):
    show(name, [judge(diff(stream, *split), []) for split in splits(samples, size)])


def decode_counts(titles, counts, states):
    Path("counts.tsv").write_text(titles + "".join(
        f"{sample}\tchr1\t{200 * at}\t{200 * at + 200}\t" + "\t".join(map(str, row)) + "\n"
        for sample, rows in zip(SIX, counts) for at, row in enumerate(rows.tolist())))
    shell(f"chromdom import counts.tsv | chromdom train -k {states}"
          " | chromdom decode -o decoded.crs")


def plant(counts, rng):
    """B's reads change places between 20 stretches of 10 kb that hold many, and 20 with few."""
    stretches = counts.reshape(6, -1, 50, 3).copy()
    order = np.argsort(stretches.sum((0, 2, 3)))
    rich = rng.choice(order[-len(order) // 10:], 20, replace=False)
    poor = rng.choice(order[len(order) // 10:len(order) // 2], 20, replace=False)
    stretches[3:, [*rich, *poor]] = stretches[3:, [*poor, *rich]]
    truth = [("chr1", 10000 * at, 10000 * at + 10000) for at in (*rich, *poor)]
    return stretches.reshape(counts.shape), truth


def real(seeds):
    with gzip.open(DATA / "cuttag_3x2x3/counts.200bp.tsv.gz", "rt") as file:
        titles = next(file)
        counts = np.loadtxt(file, int, usecols=(4, 5, 6)).reshape(6, -1, 3)
    for states in (3, 5, 8):
        decode_counts(titles, counts, states)
        show_splits(f"CUT&Tag, {states} states, every 3:3", "decoded.crs", SIX, 3)
        show_splits(f"CUT&Tag, {states} states, every 2:4", "decoded.crs", SIX, 2)
    results = {}
    for seed in seeds:
        rng = np.random.default_rng(seed)
        noise = rng.poisson(0.6 * counts[3:].mean(1, keepdims=True), counts[3:].shape)
        cases = {"B thinned to 30%": ([*counts[:3], *rng.binomial(counts[3:], 0.3)], []),
                 "B 60% noise": ([*counts[:3], *rng.binomial(counts[3:], 0.4) + noise], []),
                 "changes planted": plant(counts, rng)}
        for name, (changed, truth) in cases.items():
            decode_counts(titles, changed, 5)
            results.setdefault(name, []).append(judge(diff("decoded.crs", *halves(SIX)), truth))
    for name, each in results.items():
        show(f"CUT&Tag, {name}", each)

    folder = DATA / "roadmap_published/chr22_18state"
    shell(f"chromdom import --format chromhmm {folder}/*.bed.gz -o roadmap.crs")
    groups = dict(line.split() for line in (folder / "groups.tsv").read_text().splitlines())
    stem, brain = ([name for name in groups if groups[name] == own] for own in ("ESC", "Brain"))
    show("Roadmap, ES cells : brain", [judge(diff("roadmap.crs", stem, brain), [])])
    show_splits("Roadmap, brains, every 3:4", "roadmap.crs", brain, 3)
    show_splits("Roadmap, brains, every 2:5", "roadmap.crs", brain, 2)
    show_splits("Roadmap, ES cells, every 2:3", "roadmap.crs", stem, 2)


def main():
    jobs = {job.__name__: job for job in (simulated, genes, deseq2, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--seeds", type=int, default=5, help="how many, from 101 on")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        jobs[options.job](range(101, 101 + options.seeds))


if __name__ == "__main__":
    main()
