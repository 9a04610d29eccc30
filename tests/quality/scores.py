"""Scores of a decoded stream: those of `chromdom evaluate`, and those that need a known answer."""
from typing import NamedTuple

import numpy as np

from measure import shell
from routes import table
from simulate_study import BIN, STATES

MISSING = 0  # decode numbers the states from 1
BLOCKS = 40
DRAWS = 500
BACKGROUND = STATES.index("background")


class Score(NamedTuple):
    value: float
    low: float
    high: float


def evaluate(decoded, options="", samples=None):
    """The mean over the samples of each measure."""
    choice = f"--where 'sample in ({','.join(samples)})'" if samples else ""
    text = shell(f"chromdom select -q {choice} {decoded} | chromdom evaluate -q {options}")
    titles, *rows = (line.split("\t") for line in text.replace("\tNA", "\tnan").splitlines())
    rows = [dict(zip(titles, row)) for row in rows]
    lone = len({row["sample"] for row in rows}) == 1
    return {row["measure"]: Score(*(float(row[name]) for name in Score._fields))
            for row in rows if lone or row["sample"] == "all"}


def states_of(decoded, sample=None):
    choice = f"--sample {sample}" if sample else ""
    text = shell(f"chromdom view {choice} -c state --no-header {decoded}")
    return np.array(text.replace("NA", str(MISSING)).split(), int)


def bootstrap(measure, *columns):
    """A 95% interval for a function of the columns' cross table, from blocks of bins in a row."""
    block = np.arange(len(columns[0])) * BLOCKS // len(columns[0])
    counts = np.zeros((BLOCKS, *(max(column.max() + 1, len(STATES)) for column in columns)))
    np.add.at(counts, (block, *columns), 1)
    weights = np.random.default_rng(1).multinomial(BLOCKS, [1 / BLOCKS] * BLOCKS, DRAWS)
    draws = [measure(counts) for counts in np.tensordot(weights, counts, 1)]
    return Score(measure(counts.sum(0)), *np.quantile(draws, [0.025, 0.975]))


def share(flags):
    return bootstrap(lambda counts: counts[1] / counts.sum(), flags.astype(int))


def exactly(count):
    return Score(count, count, count)


class Truth:
    """A simulated study's answers, for the bins of all chromosomes end to end."""

    def __init__(self, study):
        self.first, self.size = {}, 0
        for chrom, length in table(study / "genome.sizes"):
            self.first[chrom] = self.size
            self.size += int(length) // BIN
        self.conditions = {row[0]: row[1] for row in table(study / "sheet.tsv")[1:]}
        self.informative = self.paint(table(study / "truth/no_information.bed"), bool) == 0
        self.states = {
            name: self.paint(table(study / f"truth/states_{name}.bed"), STATES.index)
            for name in set(self.conditions.values())
        }

    def paint(self, rows, number):
        values = np.zeros(self.size, int)
        for chrom, start, end, value in rows:
            first = self.first[chrom]
            values[first + int(start) // BIN:first + int(end) // BIN] = number(value)
        return values

    def fitted(self, decoded, sample):
        """A bin that the stream lacks is missing too."""
        text = shell(f"chromdom view --sample {sample} -c chrom,start,end,state {decoded}")
        return self.paint(map(str.split, text.splitlines()[1:]),
                          lambda state: MISSING if state == "NA" else int(state))

    def score(self, decoded, weak, good):
        fitted = {sample: self.fitted(decoded, sample) for sample in self.conditions}
        all_fitted = np.column_stack(list(fitted.values()))
        ours = all_fitted[self.informative].ravel()
        true = np.column_stack([self.states[name] for name in self.conditions.values()])
        true = true[self.informative].ravel()

        overlap = np.zeros((ours.max() + 1, len(STATES)))
        np.add.at(overlap, (ours, true), 1)
        meaning = np.where(overlap.any(1), overlap.argmax(1), len(STATES))
        meaning[MISSING] = len(STATES)  # which matches no true state

        def mean_f1(counts):
            totals = counts.sum(1)[:len(STATES)] + counts.sum(0)
            return np.mean(2 * np.diag(counts) / np.maximum(totals, 1))

        agree = (fitted[weak] == fitted[good]) & (fitted[good] != MISSING)
        return {
            "bins_wrong": share(meaning[ours] != true),
            "mean_f1": bootstrap(mean_f1, meaning[ours], true),
            "states_found": exactly(len(set(meaning) - {len(STATES)})),
            "background_states": exactly(np.sum(meaning == BACKGROUND)),
            "weak_replicate_agrees": share(agree[self.informative]),
            "empty_bins_with_a_state": share(all_fitted[~self.informative].ravel() != MISSING),
        }
