#!/usr/bin/python3
"""Simulate a ChIP-seq study of two conditions, with the nuisances of real ones, and its truth.

Writes what a lab has: reads/, sheet.tsv, blacklist.bed, genome.sizes, genes.bed and
expression.tsv. The answers are in truth/; docs/quality.md describes them.
"""

import argparse
import gzip
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import numpy as np

BIN = 200
READ = 50
SHIFT = 100
CONDITIONS = ("A", "B")
MARKS = ("H3K4me3", "H3K27ac", "H3K4me1", "H3K36me3", "H3K27me3", "H3K9me3")
FOLDS = {
    "background": (1, 1, 1, 1, 1, 1),
    "promoter": (60, 25, 3, 1, 1, 1),
    "flank": (12, 8, 10, 1, 1, 1),
    "transcribed": (1, 1, 1, 5, 1, 1),
    "genic-enhancer": (1, 5, 8, 5, 1, 1),
    "enhancer": (2.5, 18, 12, 1, 1, 1),
    "weak-enhancer": (1, 1, 6, 1, 1, 1),
    "bivalent": (15, 1, 4, 1, 8, 1),
    "polycomb": (1, 1, 1, 1, 4, 1),
    "heterochromatin": (1, 1, 1, 1, 1, 2.5),
}
STATES = tuple(FOLDS)
OPEN = [STATES.index(name) for name in ("promoter", "flank", "enhancer", "genic-enhancer")]
SHARES = {"chr1": 0.25, "chr2": 0.22, "chr3": 0.17, "chr4": 0.14, "chr5": 0.11, "chrX": 0.11}
CONTIGS = {"chrM": 83, "chrUn_1": 200, "chrUn_2": 120, "chr1_1_random": 60}  # in bins
GENE_KINDS = {"active": 0.6, "bivalent": 0.17, "silent": 0.23}
LOG_RPKM = {"active": 2.5, "bivalent": -0.5, "silent": -2.5}
ENHANCER_KINDS = {"enhancer": 0.45, "weak-enhancer": 0.4, "background": 0.15}
UNMAPPABLE = 0.1


def setting(default, about):
    return field(default=default, metadata={"help": about})


@dataclass(frozen=True)
class World:
    seed: int = setting(1, "decides everything")
    megabases: float = setting(36.0, "the size of the genome")
    replicates: int = setting(3, "in each condition")
    least_depth: float = setting(0.9, "reads a bin in the shallowest library")
    most_depth: float = setting(3.0, "reads a bin in the deepest")
    input_depth: float = setting(1.0, "multiplies the depth of the inputs")
    changed: float = setting(0.12, "share of genes and enhancers that differ in condition B")
    weak_efficiency: float = setting(0.5, "ChIP efficiency of condition A's last replicate")
    least_efficiency: float = setting(0.7, "of the other libraries")
    most_efficiency: float = setting(1.2, "of the other libraries")
    b_depth: float = setting(1.0, "multiplies the depth of condition B's libraries")
    b_efficiency: float = setting(1.0, "multiplies their ChIP efficiency")
    batch_sites: float = setting(0.0, "log SD of a site's strength from batch to batch; replicate "
                                      "N of both conditions is batch N")
    efficiency_power: int = setting(0, "1 raises folds to the efficiency; 0 scales their excess")
    lacking: str = setting("H3K27ac", "the mark that condition B's last replicate lacks, or none")
    bias: float = setting(0.25, "log SD of the slow bias that marks and input share")
    holes: float = setting(0.03, "share of bins that map badly")
    gaps: float = setting(0.02, "share of bins in assembly gaps")
    x_copies: float = setting(0.5, "depth of chrX against the autosomes")
    gains: float = setting(0.04, "share of bins in each of B's gains, to 2 and 5 times the copies")
    towers: float = setting(1.1, "towers in a megabase")
    blacklisted: float = setting(0.7, "share of the towers that the blacklist has")
    site_spread: float = setting(0.35, "log SD of a site's strength, shared by its marks")
    mark_spread: float = setting(0.0, "log SD of a site's strength in each mark")
    noise: float = setting(0.3, "log SD of a sample's correlated noise, shared by its marks")
    mark_noise: float = setting(0.1, "log SD of each library's own correlated noise")
    clumps: float = setting(0.0, "share of reads that are unflagged PCR copies")
    spill: float = setting(0.0, "SD, in bases, of a fragment's distance from its source")
    open_input: float = setting(1.0, "fold of the input at open chromatin")
    lost_mark: str = setting("none", "a mark that B loses everywhere; adds spike_in_reads")
    retained: float = setting(0.25, "share of the lost mark that is left")


WORLDS = {
    "default": World(),
    "harsh": World(
        seed=2, least_depth=0.5, most_depth=5.0, input_depth=0.35, efficiency_power=1,
        weak_efficiency=0.6, least_efficiency=0.75, most_efficiency=1.1, lacking="H3K4me1",
        site_spread=0.3, mark_spread=0.35, noise=0.15, mark_noise=0.35, clumps=0.2, spill=110.0,
        open_input=2.5,
    ),
}


def write(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def log_normal(normal, spread):
    """Has a mean of 1."""
    return np.exp(spread * normal - spread**2 / 2)


def correlated(rng, size, reach):
    """Standard normal noise whose correlation falls by e in `reach` bins."""
    kernel = np.exp(-np.arange(6 * reach) / reach)
    white = rng.standard_normal(size + len(kernel) - 1)
    return np.convolve(white, kernel / np.linalg.norm(kernel), "valid")


class Genome:
    """The chromosomes end to end. Each array has a value for each bin."""

    def __init__(self, world, rng):
        self.world, self.rng = world, rng
        bins = world.megabases * 1e6 / BIN
        lengths = {name: round(share * bins) for name, share in SHARES.items()} | CONTIGS
        ends = np.cumsum(list(lengths.values()))
        self.spans = {name: range(end - lengths[name], end) for name, end in zip(lengths, ends)}
        self.size, self.placed = ends[-1], self.spans["chrX"].stop
        self.states = np.zeros((len(CONDITIONS), self.size), int)
        self.strength = np.ones((len(MARKS), self.size))
        self.void = np.full(self.size, "", object)  # why a bin holds no information
        self.genes = []
        for name in SHARES:
            self.paint_chromosome(name)
        self.bias = log_normal(correlated(rng, self.size, 100), world.bias)
        self.mappability = np.ones(self.size)
        self.copies = np.ones((len(CONDITIONS), self.size))
        self.towers = np.zeros(self.size)
        self.blacklist = np.zeros(self.size, bool)
        self.add_holes()
        self.add_towers()
        self.add_gaps_and_contigs()
        self.add_copy_number()

    def kinds(self, shares):
        """What a gene or an enhancer is in each condition."""
        pair = self.rng.choice(list(shares), 2, replace=False, p=list(shares.values()))
        return pair if self.rng.random() < self.world.changed else pair[[0, 0]]

    def add_site(self, bins):
        shared = log_normal(self.rng.standard_normal(), self.world.site_spread)
        own = log_normal(self.rng.standard_normal((len(MARKS), 1)), self.world.mark_spread)
        self.strength[:, bins] = shared * own
        return shared

    def add_gene(self, chromosome, bins):
        rng = self.rng
        strand = rng.choice(["+", "-"])
        along = bins if strand == "+" else bins[::-1]
        flank, core = rng.integers(3, 7), rng.integers(4, 9)
        head = 2 * flank + core
        strength = self.add_site(along[:head]) * self.add_site(along[head:])
        inner = [along[start:start + rng.integers(4, 11)]
                 for start in rng.integers(head + 3, len(bins), rng.poisson(len(bins) / 120))]
        kinds = self.kinds(GENE_KINDS)
        for states, kind in zip(self.states, kinds):
            if kind == "active":
                states[along] = STATES.index("transcribed")
                states[along[:head]] = STATES.index("flank")
                states[along[flank:flank + core]] = STATES.index("promoter")
                for enhancer in inner:
                    states[enhancer] = STATES.index("genic-enhancer")
            elif kind == "bivalent":
                states[along[:3 * head]] = STATES.index("polycomb")
                states[along[flank - 2:flank + core + 2]] = STATES.index("bivalent")
        body = along[flank + core // 2:] - self.spans[chromosome].start
        place = chromosome, body.min() * BIN + BIN // 2, body.max() * BIN + BIN // 2
        own = rng.normal(0, 0.8)
        levels = [LOG_RPKM[kind] + own + (kind == "active") * np.log(strength) for kind in kinds]
        self.genes.append(((*place, f"Sim{len(self.genes) + 1:05}", 0, strand), levels))

    def paint_chromosome(self, name):
        rng, span = self.rng, self.spans[name]
        start = span.start
        while True:
            feature = rng.choice(["gene", "enhancer", "domain"], p=[0.36, 0.6, 0.04])
            low, high = {"gene": (45, 220), "enhancer": (4, 13), "domain": (100, 500)}[feature]
            start += 5 + int(rng.exponential(55))
            bins = np.arange(start, start + rng.integers(low, high))
            start += len(bins)
            if start > span.stop:
                return
            if feature == "gene":
                self.add_gene(name, bins)
                continue
            self.add_site(bins)
            kinds = (self.kinds(ENHANCER_KINDS) if feature == "enhancer"
                     else [rng.choice(["polycomb", "heterochromatin"])])
            self.states[:, bins] = [[STATES.index(kind)] for kind in kinds]

    def scattered(self, count, shortest, longest):
        for start in self.rng.integers(0, self.placed - longest, round(count)):
            yield slice(start, start + self.rng.integers(shortest, longest + 1))

    def stretch(self, name, length):
        span = self.spans[name]
        length = min(round(length), len(span))
        start = span.start + self.rng.integers(len(span) - length + 1)
        return slice(start, start + length)

    def add_holes(self):
        for hole in self.scattered(self.world.holes * self.placed / 8, 2, 14):
            self.mappability[hole] = self.rng.uniform(0, 0.5)
        self.void[self.mappability < UNMAPPABLE] = "unmappable"

    def add_towers(self):
        towers = list(self.scattered(self.world.towers * self.world.megabases, 2, 8))
        for index, tower in enumerate(towers):
            self.towers[tower] = np.exp(self.rng.uniform(np.log(20), np.log(200)))
            self.void[tower] = "tower"
            if index < round(self.world.blacklisted * len(towers)):
                self.blacklist[max(tower.start - 2, 0):tower.stop + 2] = True
        self.void[self.blacklist] = "blacklist"

    def add_gaps_and_contigs(self):
        for name in SHARES:
            gap = self.stretch(name, self.world.gaps * len(self.spans[name]))
            self.mappability[gap], self.towers[gap], self.void[gap] = 0, 0, "gap"
        for name, copies in zip(CONTIGS, (40, 4, 0.2, 1)):
            self.copies[:, self.spans[name]] = copies
            self.void[self.spans[name]] = "chrM" if name == "chrM" else "unplaced"

    def add_copy_number(self):
        self.copies[:, self.spans["chrX"]] = self.world.x_copies
        for name, copies in (("chr1", 2), ("chr2", 5)):
            self.copies[1, self.stretch(name, self.world.gains * self.placed)] = copies

    def runs(self, values):
        """BED rows of the stretches over which a value is constant."""
        for name, span in self.spans.items():
            part = values[span.start:span.stop]
            edges = [0, *np.flatnonzero(part[1:] != part[:-1]) + 1, len(part)]
            for start, end in zip(edges, edges[1:]):
                yield name, start * BIN, end * BIN, part[start]


def batch_strength(genome, replicate, mark):
    """How a batch, such as one donor, scales the excess of a mark over some kilobases."""
    rng = np.random.default_rng([genome.world.seed, len(CONDITIONS), replicate, MARKS.index(mark)])
    return log_normal(correlated(rng, genome.size, 30), genome.world.batch_sites)


def enrichment(genome, condition, mark, efficiency, retained):
    world, index = genome.world, MARKS.index(mark)
    folds = np.array([row[index] for row in FOLDS.values()])[genome.states[condition]]
    excess = (folds - 1) * genome.strength[index] * retained
    return (1 + excess) ** efficiency if world.efficiency_power else 1 + excess * efficiency


def write_reads(path, genome, expected, rng):
    """Returns the number of reads."""
    world, total = genome.world, 0
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as out:
        for name, span in genome.spans.items():
            counts = rng.poisson(expected[span.start:span.stop] * (1 - world.clumps))
            middles = np.repeat(np.arange(len(span)) * BIN, counts)
            middles += rng.integers(BIN, size=len(middles))
            middles += np.rint(rng.normal(0, world.spill, len(middles))).astype(int)
            middles = middles[(middles >= SHIFT) & (middles < len(span) * BIN - SHIFT)]
            middles = middles[genome.mappability[span.start + middles // BIN] > 0]
            forward = rng.random(len(middles)) < 0.5
            starts = np.where(forward, middles - SHIFT, middles + SHIFT + 1 - READ)
            rows = np.column_stack([starts, starts + READ, np.where(forward, ord("+"), ord("-"))])
            rows = rows[np.argsort(starts, kind="stable")]
            rows = np.repeat(rows, rng.geometric(1 - world.clumps, len(rows)), axis=0)
            line = name.encode() + b"\t%d\t%d\t.\t60\t%c\n"
            out.write(line * len(rows) % tuple(rows.ravel().tolist()))
            total += len(rows)
    return total


def write_sample(folder, genome, condition, replicate):
    """Yields each library's row of the sheet, and what is true of it."""
    world = genome.world
    rng = np.random.default_rng([world.seed, condition, replicate])
    sample = f"{CONDITIONS[condition]}{replicate}"
    weak, lacks = (replicate == world.replicates and condition == which for which in (0, 1))
    background = genome.bias * genome.mappability * genome.copies[condition]
    shared_noise = log_normal(correlated(rng, genome.size, 3), world.noise)

    def library(name, folds, scale=1.0):
        noise = log_normal(correlated(rng, genome.size, 3), world.mark_noise)
        weights = (background * folds + genome.towers) * noise
        scale *= world.b_depth if condition else 1
        depth = scale * rng.uniform(world.least_depth, world.most_depth)
        path, per_weight = f"reads/{sample}_{name}.bed.gz", depth / weights.mean()
        return path, write_reads(folder / path, genome, weights * per_weight, rng), per_weight

    openness = np.where(np.isin(genome.states[condition], OPEN), world.open_input, 1)
    control, *_ = library("input", openness, world.input_depth)
    for mark in MARKS:
        if lacks and mark == world.lacking:
            continue
        efficiency = rng.uniform(world.least_efficiency, world.most_efficiency)
        efficiency = world.weak_efficiency if weak else round(efficiency, 3)
        efficiency *= world.b_efficiency if condition else 1
        retained = world.retained if condition == 1 and mark == world.lost_mark else 1
        strength = batch_strength(genome, replicate, mark) if world.batch_sites else 1
        folds = enrichment(genome, condition, mark, efficiency, retained * strength)
        path, reads, per_weight = library(mark, folds * shared_noise)
        row = [sample, CONDITIONS[condition], replicate, mark, path, control]
        if world.lost_mark != "none":
            # Every tube has the same foreign chromatin, which the antibody pulls down too.
            row.append(rng.poisson(0.05 * genome.size * per_weight * efficiency))
        yield row, (sample, mark, reads, f"{per_weight:.4g}", efficiency, retained)


def write_study(folder, world):
    for part in ("reads", "truth"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(world.seed)
    genome = Genome(world, rng)
    samples = [(condition, replicate + 1)
               for condition in range(len(CONDITIONS)) for replicate in range(world.replicates)]
    rows = [row for sample in samples for row in write_sample(folder, genome, *sample)]
    sheet, libraries = zip(*rows)
    titles = ("sample", "condition", "replicate", "mark", "file", "control", "spike_in_reads")
    write(folder / "sheet.tsv", [titles[:len(sheet[0])], *sheet])
    write(folder / "genome.sizes", ((name, len(span) * BIN) for name, span in genome.spans.items()))
    write(folder / "blacklist.bed", (row[:3] for row in genome.runs(genome.blacklist) if row[3]))
    write(folder / "genes.bed", (row for row, _ in genome.genes))
    write(folder / "expression.tsv", [
        ("gene", *(f"{CONDITIONS[condition]}{replicate}" for condition, replicate in samples)),
        *((row[3], *(f"{rng.lognormal(levels[condition], 0.2):.4g}" for condition, _ in samples))
          for row, levels in genome.genes),
    ])

    truth = folder / "truth"
    write(truth / "libraries.tsv",
          [("sample", "mark", "reads", "background", "efficiency", "retained"), *libraries])
    write(truth / "folds.tsv", [("state", *MARKS), *((name, *FOLDS[name]) for name in STATES)])
    write(truth / "no_information.bed", (row for row in genome.runs(genome.void) if row[3]))
    write(truth / "differences.bed",
          (row[:3] for row in genome.runs(genome.states[0] != genome.states[1]) if row[3]))
    for name, states, copies in zip(CONDITIONS, genome.states, genome.copies):
        write(truth / f"states_{name}.bed", genome.runs(np.array(STATES)[states]))
        write(truth / f"copies_{name}.bedGraph", genome.runs(copies))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--world", choices=WORLDS, default="default",
                        help="gives the other options their defaults")
    for each in fields(World):
        defaults = "; ".join(f"{name} {getattr(WORLDS[name], each.name)}" for name in WORLDS)
        parser.add_argument("--" + each.name.replace("_", "-"), type=each.type,
                            default=argparse.SUPPRESS, help=f"{each.metadata['help']} ({defaults})",
                            choices=(*MARKS, "none") if each.type is str else None)
    options = vars(parser.parse_args())
    folder, world = options.pop("folder"), WORLDS[options.pop("world")]
    write_study(folder, replace(world, **options))


if __name__ == "__main__":
    main()
