"""Usage: evaluate_study.py SEED CHROMOSOMES BINS [--scores]

Writes a simulated study for evaluate, in bins of 1 kb: states.tsv (three replicates), signal.tsv,
genes.tsv (with expression) and targets.bed. States come in runs, and the active ones in regions of
some 100 kb, which also share their noise. With --scores it prints what evaluate should, worked out
bin by bin from the definitions in chromdom-evaluate(1).
"""
import sys

import numpy as np

WIDTH = 1000
SAMPLES = ("a", "b", "c")
CLASSES = 6  # 0 is a missing state


def in_runs(rng, count, length):
    """For each bin, the number of its run. The runs' lengths are geometric."""
    return np.cumsum(rng.random(count) < 1 / length)


class Study:
    def __init__(self, seed, chromosomes, bins):
        rng = np.random.default_rng(seed)
        count = chromosomes * bins
        self.bins = bins
        self.chromosome, self.place = np.divmod(np.arange(count), bins)
        region, run = in_runs(rng, count, 100), in_runs(rng, count, 6)
        activity = rng.beta(2, 3, count + 1)[region]
        shared = rng.normal(0, 0.3, count + 1)[region]
        active = rng.random(count + 1)[run] < activity[np.searchsorted(run, run)]
        truth = np.where(active, rng.integers(3, 6, count + 1)[run],
                         rng.integers(1, 3, count + 1)[run])
        gaps = (rng.random(count + 1) < 0.05)[in_runs(rng, count, 20)]
        self.states = []
        for _ in SAMPLES:
            patch = in_runs(rng, count, 3)
            wrong = rng.random(count + 1)[patch] < 0.4 * activity
            self.states.append(np.where(wrong, rng.integers(1, 6, count + 1)[patch], truth) * ~gaps)
        means = np.array([[0, 0.5, 1, 4, 2, 12], [0, 0.5, 6, 1, 3, 0.5]])
        self.signal = rng.poisson(means[:, truth] * np.exp(shared))
        self.targets = rng.random(count) < np.array([0, 0.01, 0.02, 0.5, 0.1, 0.1])[truth]

        tss_rates = np.array([0, 0.004, 0.008, 0.02, 0.01, 0.2])
        self.tss = np.flatnonzero(rng.random(count) < tss_rates[truth])
        self.plus = rng.random(len(self.tss)) < 0.5
        inside = self.place[self.tss] * WIDTH + rng.integers(0, WIDTH, len(self.tss))
        length = rng.integers(500, 20000, len(self.tss))
        self.start = np.where(self.plus, inside, np.maximum(inside + 1 - length, 0))
        self.end = np.where(self.plus, inside + length, inside + 1)
        level = np.array([0, 0.5, 0, 2, 1, 3])[truth[self.tss]] + shared[self.tss]
        self.tpm = np.round(np.exp(level + rng.normal(0, 0.7, len(self.tss))), 3)

    def write(self):
        places = [f"chr{c + 1}\t{p * WIDTH}\t{(p + 1) * WIDTH}"
                  for c, p in zip(self.chromosome, self.place)]
        with open("states.tsv", "w") as file:
            file.write("sample\tchrom\tstart\tend\tstate\tlabel\n")
            names = ["NA\tno-data"] + [f"{k}\tkind{k}" for k in range(1, CLASSES)]
            for sample, states in zip(SAMPLES, self.states):
                file.writelines(f"{sample}\t{place}\t{names[k]}\n"
                                for place, k in zip(places, states.tolist()))
        with open("signal.tsv", "w") as file:
            file.write("chrom\tstart\tend\tfirst\tsecond\n")
            file.writelines(f"{place}\t{x}\t{y}\n"
                            for place, x, y in zip(places, *self.signal.tolist()))
        with open("targets.bed", "w") as file:
            file.writelines(places[i] + "\n" for i in np.flatnonzero(self.targets))
        with open("genes.tsv", "w") as file:
            file.write("chrom\tstart\tend\tid\tscore\tstrand\ttpm\n")
            for i, at in enumerate(self.tss):
                print(f"chr{self.chromosome[at] + 1}", self.start[i], self.end[i], f"G{i}", 0,
                      "+" if self.plus[i] else "-", self.tpm[i], sep="\t", file=file)


def precision(states, targets, half):
    """The mean over the targets of the precision among the bins that rank at least as high."""
    found = []
    for fitted in half, ~half:
        shares = np.array([targets[fitted & (states == k)].mean() if (fitted & (states == k)).any()
                           else targets[fitted].mean() for k in range(CLASSES)])
        ranks, hits = shares[states[~fitted]], targets[~fitted]
        at_rank = {rank: hits[ranks >= rank].mean() for rank in set(ranks)}
        found += [at_rank[rank] for rank in ranks[hits]]
    return np.mean(found)


def r_squared(values, predicted):
    return 1 - np.mean((values - predicted) ** 2) / np.var(values)


def signal_r2(states, counts, half):
    values, predicted = np.arcsinh(counts), np.zeros(len(counts))
    for fitted in half, ~half:
        for k in range(CLASSES):
            own = fitted & (states == k)
            predicted[~fitted & (states == k)] = values[own if own.any() else fitted].mean()
    return r_squared(values, predicted)


def gene_shares(study, states):
    rows = []
    bases = np.repeat(states.astype(np.int8), WIDTH).reshape(-1, study.bins * WIDTH)
    for at, start, end, plus in zip(study.tss, study.start, study.end, study.plus):
        own, tss = bases[study.chromosome[at]], start if plus else end - 1
        parts = own[start:end], own[max(tss - 2000, 0):tss + 2001]
        shares = [np.bincount(part, minlength=CLASSES) / len(part) for part in parts]
        rows.append(np.concatenate([[1], *shares]))
    return np.array(rows)


def expression_r2(shares, tpm, folds):
    values, predicted = np.arcsinh(tpm), np.zeros(len(tpm))
    ridge = np.sqrt(0.1) * np.eye(shares.shape[1])[1:]
    for fold in set(folds):
        fitted = folds != fold
        fit = np.linalg.lstsq(np.vstack([shares[fitted], ridge]),
                              np.r_[values[fitted], 0 * ridge[:, 0]], rcond=None)
        predicted[~fitted] = shares[~fitted] @ fit[0]
    return r_squared(values, predicted)


def agreement(first, second):
    table = np.bincount(first * CLASSES + second, minlength=CLASSES ** 2) / len(first)
    table = table.reshape(CLASSES, CLASSES)
    chance, seen = np.outer(table.sum(1), table.sum(0)), table > 0
    return ((table.trace() - chance.trace()) / (1 - chance.trace()),
            np.sum(table[seen] * np.log2(table[seen] / chance[seen])))


def print_scores(study):
    count = len(study.place)
    size = next(size for size in (1000, 500, 200, 100, 50, 20, 10) if count // size >= 20)
    block = np.cumsum(study.place % size == 0) - 1
    half, has_reads = block % 2 == 0, study.signal.sum(0) > 0
    groups = (study.chromosome if study.chromosome[-1] >= 4 else block)[study.tss]
    folds = np.unique(groups, return_inverse=True)[1] % 5
    for sample, states in zip(SAMPLES, study.states):
        others = [agreement(states, other) for other in study.states if other is not states]
        starts = np.flatnonzero((study.place == 0) | (states != np.roll(states, 1)))
        scores = {
            "tss_precision": precision(states, np.isin(np.arange(count), study.tss), half),
            "precision:targets": precision(states, study.targets, half),
            "expression_r2": expression_r2(gene_shares(study, states), study.tpm, folds),
            "signal_r2": np.mean([signal_r2(states[has_reads], counts[has_reads], half[has_reads])
                                  for counts in study.signal]),
            "kappa": np.mean(others, 0)[0],
            "mutual_information": np.mean(others, 0)[1],
            "segments_per_mb": len(starts) / (count * WIDTH / 1e6),
            "single_bin_share": np.mean(np.diff(starts, append=count) == 1),
            "unassigned_share": np.mean(states == 0),
        }
        for measure, value in scores.items():
            print(sample, measure, value, sep="\t")


if __name__ == "__main__":
    simulated = Study(*map(int, sys.argv[1:4]))
    simulated.write()
    if "--scores" in sys.argv:
        print_scores(simulated)
