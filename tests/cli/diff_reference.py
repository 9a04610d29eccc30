"""Usage: diff_reference.py SEED. Simulates states.tsv, and works out diff's answer the plain way.

Three samples against three have noisy copies of one segmentation, with planted differences.
"""
import itertools
import sys
from fractions import Fraction

import numpy as np

rng = np.random.default_rng(int(sys.argv[1]))
SAMPLES = ("A1", "A2", "A3", "B1", "B2", "B3")
LENGTHS = {"chr1": 9000, "chr2": 1100}


def paint(states, count, longest):
    for start in rng.integers(len(states), size=count):
        states[start:start + rng.integers(1, longest)] = rng.integers(1, 5)
    return states


def simulate(length):
    first = paint(np.ones(length, int), length // 20, 30)
    second = paint(first.copy(), length // 150, 60)
    first[1000:1050], second[1000:1050] = 1, 2
    return np.array([paint(own.copy(), length // 25, 15) for own in [first] * 3 + [second] * 3])


def regions(states, group):
    """In 36ths, of which the toll is 9 and the drop 108."""
    gains = np.full(states.shape[1], -9)
    for i, j in itertools.combinations(range(6), 2):
        gains += (states[i] != states[j]) * (-6 if (i in group) == (j in group) else 4)
    at = 0
    while at < len(gains):
        start, end, total, best = at, at, 0, 0
        while at < len(gains) and (at == start or 0 < total >= best - 108):
            total += gains[at]
            at += 1
            if total > best:
                end, best = at, total
        if best > 0:
            yield start, end, best


genome = {name: simulate(length) for name, length in LENGTHS.items()}
with open("states.tsv", "w") as file:
    print("sample", "chrom", "start", "end", "state", sep="\t", file=file)
    for (s, sample), name in itertools.product(enumerate(SAMPLES), genome):
        for at, state in enumerate(genome[name][s]):
            print(sample, name, 200 * at, 200 * at + 200, state, sep="\t", file=file)

found = [(name, *region) for name in genome for region in regions(genome[name], (0, 1, 2))]
nulls = [score for others in itertools.combinations(range(1, 6), 2) if others != (1, 2)
         for name in genome for _, _, score in regions(genome[name], (0, *others))]
rates = {cut: Fraction(1 + sum(score >= cut for score in nulls),
                       9 * sum(region[3] >= cut for region in found)) for *_, cut in found}
for name, start, end, score in found:
    q = min(1, *(rate for cut, rate in rates.items() if cut <= score))
    print(name, 200 * start, 200 * end, f"{score / 36:.2f}", f"{float(q):.6f}")
