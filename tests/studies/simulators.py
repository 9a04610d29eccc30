"""Simulated genes that break the models' assumptions, one at a time.

Each world keeps the states and the regressions' means, so the truth is the same in all of them:

    own model         independent normal noise
    autocorrelation   a gene's noise correlates at 0.3 with its neighbour's
    skew              gamma noise of shape 2, whose skewness is 1.4
    heavy tails       Student's t with 4 degrees of freedom
    unequal variance  the noise's standard deviation grows by half with each one of another variable
    shared promoters  15% of genes lie at the promoter of the one before, and have its state, nearly
                      its marks, and half of its expression's noise
    copy number       stretches of about 200 genes, 30% of which have 1, 3 or 4 copies in place of 2

In every world but the first, the marks also correlate at 0.3 within a state.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

WORLDS = ("own model", "autocorrelation", "skew", "heavy tails", "unequal variance",
          "shared promoters", "copy number")
MARKS = ("H3K4me3", "H3K27me3", "H3K36me3", "H3K9me3", "H3K27ac", "H3K4me1")
# The natural logarithm of a gene's raw score changes this much with one unit of `Genes.marks`.
LOG_UNIT = 0.5


@dataclass
class Genes:
    """`marks` has a row for each gene, on a log scale on which the noise has variance 1."""

    rng: np.random.Generator
    world: str
    chrom: np.ndarray
    tss: np.ndarray
    shares_promoter: np.ndarray
    copies: np.ndarray = None
    state: np.ndarray = None
    marks: np.ndarray = None

    def __len__(self):
        return len(self.tss)

    def noise(self, driver=None, shared=0.5):
        """Draw noise of mean 0 and variance 1, which breaks the assumption of this world.

        The variance follows `driver` where it is unequal, and `shared` is the correlation of two
        genes at one promoter. Copy number is not part of it; add `dosage()`.
        """
        rng, n = self.rng, len(self)
        if self.world == "skew":
            return (rng.gamma(2, size=n) - 2) / np.sqrt(2)
        if self.world == "heavy tails":
            return rng.standard_t(4, size=n) / np.sqrt(2)
        noise = rng.normal(size=n)
        if self.world == "unequal variance":
            driver = rng.normal(size=n) if driver is None else driver
            spread = 1.5 ** ((driver - driver.mean()) / driver.std())
            return noise * spread / np.sqrt(np.mean(spread ** 2))
        carried = np.where(self.shares_promoter, shared, 0.3 * (self.world == "autocorrelation"))
        for i in np.flatnonzero(carried[1:]) + 1:
            noise[i] = carried[i] * noise[i - 1] + np.sqrt(1 - carried[i] ** 2) * noise[i]
        return noise

    def dosage(self):
        """What copy number adds to a mark, in the units of `marks`."""
        return np.log(self.copies / 2) / LOG_UNIT

    def draw_states(self, count, stay=0.85, shares=None):
        """Draw a chain that keeps its state with the chance `stay`, and otherwise draws afresh."""
        fresh = self.rng.choice(count, size=len(self), p=shares)
        draws = (self.rng.random(len(self)) >= stay) & ~self.shares_promoter
        draws |= np.r_[True, self.chrom[1:] != self.chrom[:-1]]
        return fresh[np.maximum.accumulate(np.where(draws, np.arange(len(self)), 0))]

    def draw_copies(self, length=200):
        """Draw each gene's copies, which hold for stretches of about `length` genes."""
        first = np.r_[True, self.chrom[1:] != self.chrom[:-1]]
        stretch = np.cumsum(first | (self.rng.random(len(self)) < 1 / length))
        copies = self.rng.choice([2, 1, 3, 4], size=stretch[-1] + 1, p=[0.7, 0.1, 0.15, 0.05])
        return copies[stretch] if self.world == "copy number" else np.full(len(self), 2)

    def replicate(self, means, **changes):
        """Draw the marks anew, as in another sample, perhaps with other states or copies."""
        other = replace(self, **changes)
        other.marks = other.draw_marks(means)
        return other

    def draw_marks(self, means):
        """Draw marks around means[state][mark]."""
        driver = self.rng.normal(size=len(self))
        common = 0.0 if self.world == "own model" else 0.3
        own = np.column_stack([self.noise(driver, 0.95) for _ in means[0]])
        noise = np.sqrt(1 - common) * own + np.sqrt(common) * self.noise(driver, 0.95)[:, None]
        return np.asarray(means)[self.state] + noise + self.dosage()[:, None]

    def scores(self):
        """The marks as raw scores, which are positive and skewed. None passes 1e8."""
        return np.minimum(100 * np.exp(LOG_UNIT * self.marks), 1e8)

    def expression(self, intercepts, slopes, spreads):
        """Draw log expression: intercepts[state] + slopes[state] . marks + spreads[state] * noise.

        Copy number acts through the marks alone, so these stay the true coefficients.
        """
        linear = np.sum(np.asarray(slopes)[self.state] * self.marks, axis=1)
        noise = np.asarray(spreads)[self.state] * self.noise(self.marks[:, 0])
        return np.asarray(intercepts)[self.state] + linear + noise

    def table(self, marks=None, **columns):
        """Return the text of a table for `chromdom import`, with other marks or more columns."""
        marks = self.marks if marks is None else marks
        return table({"chrom": [f"chr{c + 1}" for c in self.chrom], "tss": self.tss,
                      "gene": [f"g{i}" for i in range(len(self))], **dict(zip(MARKS, marks.T)),
                      **columns})

    def bins(self, width=200):
        """Return the coordinates of a table in which each gene stands for one bin."""
        start = width * (np.arange(len(self)) - np.searchsorted(self.chrom, self.chrom))
        return {"chrom": [f"chr{c + 1}" for c in self.chrom], "start": start, "end": start + width}


def table(columns):
    """Return the text of a table, from a dictionary of its columns."""
    cells = ([f"{v:.6g}" if isinstance(v, float) else str(v) for v in np.asarray(c).tolist()]
             for c in columns.values())
    return "".join("\t".join(row) + "\n" for row in itertools.chain([columns], zip(*cells)))


def state_means(rng, states, marks, separation):
    """Draw means[state][mark] at corners of a cube, no two of them less than `separation` apart."""
    corners = np.array([c for c in itertools.product((0, 1), repeat=marks) if sum(c) % 2 == 0])
    return rng.permutation(corners)[:states] * separation / np.sqrt(2)


def genes(seed, world, count=6000, states=2, marks=4, separation=3.0, stay=0.85, shares=None,
          chromosomes=10):
    """Draw genes with their states and marks. With `separation` 0 the marks ignore the states."""
    rng = np.random.default_rng([seed, WORLDS.index(world)])
    chrom = np.arange(count) * chromosomes // count
    first = np.r_[True, chrom[1:] != chrom[:-1]]
    shares_promoter = (rng.random(count) < 0.15 * (world == "shared promoters")) & ~first
    along = np.cumsum(np.where(shares_promoter, rng.integers(1, 500, count),
                               5000 + rng.lognormal(10.3, 1.2, count).astype(int)))
    tss = 100000 + along - along[first][chrom]
    made = Genes(rng, world, chrom, tss, shares_promoter)
    made.copies = made.draw_copies()
    made.state = made.draw_states(states, stay, shares)
    made.marks = made.draw_marks(state_means(rng, states, marks, separation))
    return made
