"""Trials of lrt's default tests, on simulated genes and bins.

Among genes the null hypothesis is that the states have no spatial order, whatever the noise has.
Among bins it is unmarked DNA, whose coverage has an order of its own.
"""

import numpy as np

from measures import false_rate, power, shell, trial
from simulators import LOG_UNIT, MARKS, genes, state_means

# The default FDR, and a looser one at which fewer runs show a fault.
LEVELS = (0.01, 0.1)


def tested(table, train):
    """Return each record's run and q. Fewer shuffles than the default save time."""
    text = shell(f"chromdom import -q | chromdom train -q {train} | chromdom decode -q |"
                 "chromdom lrt -q -n 199 | chromdom view --no-header -c domain,q",
                 table)
    runs, q = np.array(text.replace("NA", "nan").split(), dtype=float).reshape(-1, 2).T
    return runs.astype(int), q


def judge(name, runs, q, planted):
    """A call is false if it meets no planted domain. A domain is found if half of it is called."""
    for level in LEVELS:
        called = q <= level
        calls = set(runs[called])
        false = calls - set(runs[planted > 0])
        yield false_rate(name, level), len(false) / max(len(calls), 1), 1
    if planted.any():
        shares = np.bincount(planted, q <= LEVELS[0])[1:] / np.bincount(planted)[1:]
        yield power(name), np.sum(shares >= 0.5), len(shares)


def plant(rng, count, domains, shortest, longest):
    """Number the records of some domains from 1, and the others 0."""
    planted, room = np.zeros(count, dtype=int), count // domains
    for number in range(domains):
        size = rng.integers(shortest, longest + 1)
        first = number * room + rng.integers(room - size)
        planted[first:first + size] = number + 1
    return planted


def judge_genes(name, made, seed, planted):
    """The seeds take turns at raw scores and logarithms."""
    table = made.table(made.scores() if seed % 2 else None)
    return judge(name, *tested(table, "-k 3 -e gaussian"), planted)


@trial(runs=100, quick=1)
def pure_noise(seed, world):
    made = genes(seed, world, 4000, separation=0)
    return judge_genes("`lrt`, genes of one state", made, seed, np.zeros(len(made), dtype=int))


@trial(runs=100)
def no_order(seed, world):
    made = genes(seed, world, 4000, states=3, stay=0)
    return judge_genes("`lrt`, states with no order", made, seed, np.zeros(len(made), dtype=int))


@trial(runs=30, quick=1)
def gene_domains(seed, world):
    """Domains of 10 to 30 genes, among genes whose states have no order.

    The states lie further apart than usual, or else decoding would break most domains into pieces.
    """
    made = genes(seed, world, states=3, stay=0)
    planted = plant(made.rng, len(made), 30, 10, 30)
    made.state = np.where(planted, planted % 3, made.state)
    made.marks = made.draw_marks(state_means(made.rng, 3, 4, 4.0))
    return judge_genes("`lrt`, domains of genes", made, seed, planted)


def bins_table(seed, world, planted, marks):
    """Draw counts whose coverage varies by the world's noise, in stretches of 1 to 125 bins.

    The marks share that coverage. Every domain has five times the reads of one mark.
    """
    count, level = len(planted), 0
    for width in (1, 5, 25, 125):
        made = genes(seed * 1000 + width, world, count // width, marks=2, chromosomes=1)
        copies = LOG_UNIT * made.dosage() * (width == 5)
        level = level + np.repeat(0.2 * made.noise() + copies, width)
    folds = np.where((planted[:, None] > 0) & (planted[:, None] % marks == np.arange(marks)), 5, 1)
    counts = made.rng.poisson(3 * np.exp(level)[:, None] * folds)
    lines = (f"chr1\t{200 * i}\t{200 * i + 200}\t" + "\t".join(map(str, row))
             for i, row in enumerate(counts.tolist()))
    return "\n".join(["\t".join(["chrom", "start", "end", *MARKS[:marks]]), *lines, ""])


@trial(runs=100, quick=1)
def input_bins(seed, world):
    """Negative binomial states divide the coverage. The seeds take turns at one mark and three."""
    planted = np.zeros(10000, dtype=int)
    table = bins_table(seed, world, planted, 1 + seed % 2 * 2)
    return judge("`lrt`, bins with no mark", *tested(table, "-k 3 -e negbin"), planted)


@trial(runs=10)
def bin_domains(seed, world):
    """Domains of 10 to 50 bins, under the default model."""
    planted = plant(np.random.default_rng(seed), 10000, 45, 10, 50)
    table = bins_table(seed, world, planted, 3)
    return judge("`lrt`, domains of bins", *tested(table, "-k 4"), planted)
