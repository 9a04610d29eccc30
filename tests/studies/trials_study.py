"""Trials of diff, consensus, qc, evaluate and binarize.

Bins are simulated as genes are, and then counted, so even in the first world their rates vary
within a state. They have no shared promoters.
"""

from pathlib import Path

import numpy as np

import simulators
from measures import Measure, coverage, false_rate, power, right, rows, shell, trial
from simulators import LOG_UNIT, MARKS, WORLDS, table

BIN_WORLDS = [world for world in WORLDS if world != "shared promoters"]
SAMPLES = ("A1", "A2", "A3", "B1", "B2", "B3")
CAT = "chromdom cat " + " ".join(f"{name}={name}.crs" for name in SAMPLES)
# The background, and three states that raise their marks 3 to 12 times.
BIN_MEANS = np.log([[1, 1, 1, 1], [12, 1, 1, 3], [1, 5, 1, 1], [1, 1, 5, 1]]) / LOG_UNIT
BIN_SHARES = (0.7, 0.1, 0.1, 0.1)


def genome_of_bins(seed, world, count, copy_length=2000):
    made = simulators.genes(seed, world, count, 4, stay=0.95, shares=BIN_SHARES, chromosomes=5)
    made.copies = made.draw_copies(copy_length)
    return made.replicate(BIN_MEANS)


def counts(sample):
    """Count the reads of a sample's marks and input, each library at a depth of its own."""
    depths = sample.rng.uniform(1, 3, 5)
    rates = np.column_stack([sample.scores() / 100, sample.copies / 2]) * depths
    return dict(zip([*MARKS[:4], "input"], sample.rng.poisson(rates).T))


def changed_states(made, share):
    """Give this share of the runs of one state another state."""
    run = np.cumsum(np.r_[False, made.state[1:] != made.state[:-1]])
    steps = (made.rng.random(run[-1] + 1) < share) * made.rng.integers(1, 4, run[-1] + 1)
    return (made.state + steps[run]) % 4


def two_conditions(made, means, share, length):
    """Return six samples, and which records have changed. B has its own copy number."""
    changes = {"state": changed_states(made, share), "copies": made.draw_copies(length)}
    samples = [made.replicate(means, **(changes if name[0] == "B" else {})) for name in SAMPLES]
    Path("design.tsv").write_text(table({"sample": SAMPLES, "condition": [s[0] for s in SAMPLES]}))
    return samples, changes["state"] != made.state


def decode(tables, steps=""):
    for name, text in zip(SAMPLES, tables):
        shell(f"chromdom import -o {name}.crs", text)
    shell(f"{CAT} | {steps}chromdom train -k 4 | chromdom decode -o decoded.crs")


def column(command, name):
    text = shell(f"{command} | chromdom view --no-header -c {name}")
    return np.array(text.replace("NA", "0").split(), dtype=float)


def judge_diff(name, changed):
    """A region is false if none of its records has changed."""
    region = column("chromdom diff --design design.tsv --records decoded.crs", "region")
    called, true = set(region) - {0}, set(region[changed])
    if not changed.any():
        yield false_rate(f"`diff`, {name}: any call where nothing changed", 0.05), bool(called), 1
        return
    yield false_rate(f"`diff`, {name}: q", 0.05), len(called - true) / max(len(called), 1), 1
    yield power(f"`diff`, {name}: q"), np.sum(region[changed] > 0), changed.sum()


def judge_consensus(name):
    """The consensus of A1 and A2 is held against A3."""
    shell("chromdom select --where 'sample in (A1,A2)' decoded.crs | chromdom consensus -o two.crs")
    unseen = column("chromdom select --where sample==A3 decoded.crs", "state")
    state, confidence = (column("cat two.crs", title) for title in ("state", "confidence"))
    near = (abs(confidence - 0.8) <= 0.05) & (unseen > 0)
    yield (Measure(f"`consensus`, {name}: confidence", "0.8 replicates", 0.75, 0.85),
           np.sum(state[near] == unseen[near]), near.sum())


@trial(runs=40, quick=1)
def study_of_genes(seed, world):
    """Raw gene scores, by the manual's route. With an odd seed, a tenth of the runs change."""
    made = simulators.genes(seed, world, 3000, 4, stay=0.7)
    means = simulators.state_means(made.rng, 4, 4, 4.0)
    samples, changed = two_conditions(made, means, 0.1 * (seed % 2), 200)
    decode((sample.table(sample.scores() * made.rng.uniform(0.7, 1.4, 4)) for sample in samples),
           "chromdom scale --log1p |")
    yield from judge_diff("genes", changed)
    yield from judge_consensus("genes")


@trial(runs=40, worlds=BIN_WORLDS)
def study_of_bins(seed, world):
    """Counts with inputs, under the default model. With an odd seed, a tenth of the runs change."""
    samples, changed = two_conditions(genome_of_bins(seed, world, 20000), BIN_MEANS,
                                      0.1 * (seed % 2), 2000)
    decode(table(sample.bins() | counts(sample)) for sample in samples)
    yield from judge_diff("bins", changed)
    yield from judge_consensus("bins")


@trial(runs=20, worlds=BIN_WORLDS)
def qc_flags(seed, world):
    """With an odd seed, one library's antibody has failed, and it is like an input."""
    samples, _ = two_conditions(genome_of_bins(seed, world, 20000), BIN_MEANS, 0.1, 2000)
    failed = ("A2", MARKS[seed // 2 % 4]) if seed % 2 else None
    for name, sample in zip(SAMPLES, samples):
        reads = counts(sample)
        if failed and name == failed[0]:
            reads[failed[1]] = counts(sample)["input"]
        shell(f"chromdom import -o {name}.crs", table(sample.bins() | reads))
    for row in rows(f"{CAT} | chromdom qc --design design.tsv"):
        flagged = isinstance(row["flag"], str)
        if (row["sample"], row["mark"]) == failed:
            yield right("`qc`: a failed library is flagged"), flagged, 1
        else:
            yield right("`qc`: a good library is not flagged"), not flagged, 1


def evaluation(seed, world):
    """Score two samples that call the nearest state's marks, against a third one's reads.

    As in a real genome, most changes of copy number are shorter than a stretch of the jackknife.
    """
    made = genome_of_bins(seed, world, 10000, 100)
    places = made.bins(1000)
    for name in "ab":
        distances = np.sum((made.replicate(BIN_MEANS).marks[:, None] - BIN_MEANS) ** 2, axis=2)
        shell(f"chromdom import -o {name}.crs", table(places | {"state": distances.argmin(1) + 1}))
    reads = made.rng.poisson(made.scores()[:, :2] / 50)
    shell("chromdom import -o signal.crs", table(places | dict(zip(MARKS, reads.T))))
    at = made.rng.random(len(made)) < np.array([0.02, 0.4, 0.05, 0.1])[made.state]
    level = np.array([0, 3, -1, 2])[made.state] + made.noise() + LOG_UNIT * made.dosage()
    start = places["start"][at] + 500
    Path("genes.tsv").write_text(table({
        "chrom": np.array(places["chrom"])[at], "start": start, "end": start + 400,
        "id": [f"g{i}" for i in range(len(start))], "score": 0 * start,
        "strand": ["+"] * len(start), "tpm": np.exp(level[at])}))
    found = rows("chromdom cat a=a.crs b=b.crs | chromdom evaluate --genes genes.tsv"
                 " --expression genes.tsv --signal signal.crs")
    return {row["measure"]: (row["value"], row["low"], row["high"])
            for row in found if row["sample"] == "all"}


@trial(runs=4, worlds=BIN_WORLDS)
def evaluate_intervals(seed, world):
    """The truth is a measure's mean over the 50 genomes of one run."""
    found = [evaluation(50 * seed + i, world) for i in range(50)]
    kinds = {"tss_precision": "precision", "expression_r2": "R²", "signal_r2": "R²",
             "kappa": "agreement", "mutual_information": "agreement",
             "segments_per_mb": "segments", "single_bin_share": "segments"}
    for measure, kind in kinds.items():
        value, low, high = np.array([each[measure] for each in found]).T
        held = (low <= value.mean()) & (value.mean() <= high)
        yield coverage(f"`evaluate`: {kind}"), held.sum(), len(held)


@trial(runs=5, worlds=BIN_WORLDS)
def binarize_calls(seed, world):
    """A call is false where its state leaves the mark at the background's level."""
    made = genome_of_bins(seed, world, 40000)
    text = shell("chromdom import | chromdom binarize | chromdom view --no-header -c 'H3*'",
                 table(made.bins() | counts(made)))
    calls, present = np.array(text.split(), dtype=int).reshape(-1, 4), BIN_MEANS[made.state] > 0
    name = "`binarize`: ChromHMM's threshold"
    yield Measure(name, "false at 0.01%", most=1.5e-4), calls[~present].sum(), np.sum(~present)
    yield power(name), calls[present].sum(), present.sum()
