#!/usr/bin/env python3
"""Simulate a small ChIP-seq experiment with planted domains.

Every gene is active, non-active or null. Stretches of genes with unrelated states alternate with
planted domains, in which all genes share one state. Reads fall as a Poisson process: a flat
background, plus each gene's own level over its promoter or, for H3K36me3, its body.
"""

import argparse
import bisect
import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

CHROMOSOMES = ("chr1", "chr2", "chr3")
DOMAINS_PER_CHROMOSOME = 10
STATES = ("active", "non-active", "null")
MARKS = ("H3K4me3", "H3K27me3", "H3K36me3")
BIN = 200
FLANK = 2000
READ = 50
SHIFT = 100
BACKGROUND = 0.4  # reads per bin

# Reads per bin above the background, for each of MARKS.
LEVELS = {"active": (4.0, 0.1, 2.0), "non-active": (1.2, 3.0, 0.1), "null": (0.1, 0.1, 0.1)}
LEVEL_SPREAD = 0.3  # standard deviation of a gene's log level

# ln(RPKM): an intercept, a slope on each mark's standardised log level, and the residual SD.
EXPRESSION = {
    "active": (3.0, (0.9, 0.0, 0.6), 0.4),
    "non-active": (0.0, (0.3, -0.9, 0.0), 0.5),
    "null": (-2.5, (0.0, 0.0, 0.0), 0.7),
}
TERMS = {
    "active": ("translation", "RNA_splicing", "protein_transport"),
    "non-active": ("limb_development", "neuron_fate", "pattern_specification"),
    "null": ("smell", "keratinization", "taste"),
}


@dataclass
class Gene:
    name: str
    chromosome: str
    start: int
    end: int
    strand: str
    state: str
    effects: list[float]  # a standard normal deviate for each mark

    @property
    def tss(self) -> int:
        return self.start if self.strand == "+" else self.end - 1

    def region(self, mark: str) -> tuple[int, int]:
        if mark == "H3K36me3":
            return self.start, self.end
        anchor = self.start if self.strand == "+" else self.end
        return anchor - FLANK, anchor + FLANK

    def level(self, mark: str) -> float:
        index = MARKS.index(mark)
        return LEVELS[self.state][index] * math.exp(LEVEL_SPREAD * self.effects[index])


@dataclass
class Genome:
    lengths: dict[str, int] = field(default_factory=dict)
    genes: list[Gene] = field(default_factory=list)
    domains: list[list[Gene]] = field(default_factory=list)

    def add_gene(self, chromosome: str, state: str, rng: random.Random) -> Gene:
        start = self.lengths.get(chromosome, 0) + rng.randrange(4200, 6000)
        self.lengths[chromosome] = end = start + rng.randrange(2500, 5000)
        effects = [rng.gauss(0, 1) for _ in MARKS]
        name = f"Sim{len(self.genes) + 1:04}"
        self.genes.append(Gene(name, chromosome, start, end, rng.choice("+-"), state, effects))
        return self.genes[-1]


# The middles of fragments, in order, for each chromosome.
Fragments = dict[str, list[int]]


def another(state: str, rng: random.Random) -> str:
    return rng.choice([other for other in STATES if other != state])


def make_genome(rng: random.Random) -> Genome:
    genome = Genome()
    for chromosome in CHROMOSOMES:
        for _ in range(DOMAINS_PER_CHROMOSOME):
            for _ in range(rng.randint(12, 24)):
                genome.add_gene(chromosome, rng.choice(STATES), rng)
            # A gene of another state on each side gives the domain definite ends.
            state = STATES[len(genome.domains) % len(STATES)]
            genome.add_gene(chromosome, another(state, rng), rng)
            size = rng.randint(12, 24)
            genome.domains.append([genome.add_gene(chromosome, state, rng) for _ in range(size)])
            genome.add_gene(chromosome, another(state, rng), rng)
        genome.lengths[chromosome] += 5000
    return genome


def change_domains(genome: Genome, share: float, rng: random.Random) -> None:
    for domain in rng.sample(genome.domains, round(share * len(genome.domains))):
        state = another(domain[0].state, rng)
        for gene in domain:
            gene.state = state


def poisson_process(start: int, end: int, per_bin: float, rng: random.Random) -> Iterator[int]:
    position = float(start)
    while (position := position + rng.expovariate(per_bin / BIN)) < end:
        yield int(position)


def draw_fragments(genome: Genome, mark: str, depth: float, rng: random.Random) -> Fragments:
    fragments = {
        chromosome: list(poisson_process(SHIFT, length - SHIFT, depth * BACKGROUND, rng))
        for chromosome, length in genome.lengths.items()
    }
    if mark in MARKS:
        for gene in genome.genes:
            level = depth * gene.level(mark)
            fragments[gene.chromosome].extend(poisson_process(*gene.region(mark), level, rng))
    return {chromosome: sorted(middles) for chromosome, middles in fragments.items()}


def score(gene: Gene, mark: str, fragments: Fragments) -> float:
    start, end = gene.region(mark)
    middles = fragments[gene.chromosome]
    count = bisect.bisect_left(middles, end) - bisect.bisect_left(middles, start)
    return round(count * BIN / (end - start), 3)


def draw_rpkm(gene: Gene, rng: random.Random) -> float:
    intercept, slopes, spread = EXPRESSION[gene.state]
    mean = intercept + sum(slope * effect for slope, effect in zip(slopes, gene.effects))
    return float(f"{math.exp(rng.gauss(mean, spread)):.4g}")


def write(path: Path, rows: Iterable[Iterable[object]], separator: str = "\t") -> None:
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def read_rows(fragments: Fragments, rng: random.Random) -> Iterator[tuple[object, ...]]:
    for chromosome, middles in fragments.items():
        for middle in middles:
            strand = rng.choice("+-")
            start = middle - SHIFT if strand == "+" else middle + SHIFT + 1 - READ
            yield chromosome, start, start + READ, "read", 60, strand


def gtf_rows(genes: list[Gene]) -> Iterator[tuple[object, ...]]:
    for gene in genes:
        about = (f'gene_id "{gene.name.upper()}"; gene_name "{gene.name}"; '
                 'gene_type "protein_coding";')
        for feature, inset in (("gene", 0), ("transcript", 0), ("exon", 0), ("CDS", 300)):
            transcript = "" if feature == "gene" else f' transcript_id "{gene.name}-1";'
            yield (gene.chromosome, "simulated", feature, gene.start + inset + 1, gene.end - inset,
                   ".", gene.strand, "0" if feature == "CDS" else ".", about + transcript)


def term_rows(genome: Genome, rng: random.Random) -> Iterator[tuple[str, ...]]:
    """Each term favours one state, and within it a few domains."""
    for state, terms in TERMS.items():
        domains = [domain for domain in genome.domains if domain[0].state == state]
        for index, term in enumerate(terms):
            chance = {gene.name: 0.12 if gene.state == state else 0.01 for gene in genome.genes}
            for domain in domains[index::len(terms)]:
                chance.update((gene.name, 0.6) for gene in domain)
            members = [name for name, share in chance.items() if rng.random() < share]
            yield (term, "simulated " + term.replace("_", " "), *members)
    for index in range(1, 11):
        members = [gene.name for gene in rng.sample(genome.genes, 40)]
        yield (f"unrelated_{index}", f"simulated random set {index}", *members)


def write_annotation(folder: Path, genome: Genome, rng: random.Random) -> None:
    genes = genome.genes
    write(folder / "genome.sizes", genome.lengths.items())
    write(folder / "genes.bed",
          ((gene.chromosome, gene.start, gene.end, gene.name, 0, gene.strand) for gene in genes))
    write(folder / "genes.gtf", gtf_rows(genes))
    write(folder / "terms.gmt", term_rows(genome, rng))
    write(folder / "housekeeping.txt",
          ([gene.name] for gene in genes
           if rng.random() < (0.4 if gene.state == "active" else 0.02)))
    write(folder / "islands.bed",
          ((gene.chromosome, gene.tss - 400, gene.tss + 400) for gene in genes
           if rng.random() < (0.1 if gene.state == "null" else 0.8)))


def write_experiment(folder: Path, genome: Genome, depth: float, rng: random.Random) -> None:
    fragments = {mark: draw_fragments(genome, mark, depth, rng) for mark in (*MARKS, "input")}
    for mark, middles in fragments.items():
        write(folder / f"{mark}.bed", read_rows(middles, rng))
    rpkm = {gene.name: draw_rpkm(gene, rng) for gene in genome.genes}
    write(folder / "expression.csv", [("gene", "rpkm"), *rpkm.items()], ",")
    rows = ((gene.chromosome, gene.start, gene.end, gene.name, gene.strand, gene.tss,
             rpkm[gene.name], *(score(gene, mark, fragments[mark]) for mark in MARKS))
            for gene in genome.genes)
    titles = ("chrom", "start", "end", "name", "strand", "tss", "rpkm", *MARKS)
    write(folder / "genes.tsv", [titles, *rows])
    write(folder / "planted.bed",
          ((domain[0].chromosome, domain[0].start, domain[-1].end, domain[0].state)
           for domain in genome.domains))


def write_condition(folder: Path, genome: Genome, condition: str,
                    rng: random.Random) -> Iterator[tuple[object, ...]]:
    """Writes three replicates of unequal depth, and yields their rows of the sheet."""
    (folder / "study").mkdir(exist_ok=True)
    for replicate in (1, 2, 3):
        paths = {mark: f"study/{condition}{replicate}_{mark}.bed" for mark in (*MARKS, "input")}
        for mark, path in paths.items():
            fragments = draw_fragments(genome, mark, rng.uniform(0.7, 1.1), rng)
            write(folder / path, read_rows(fragments, rng))
        yield from ((condition, replicate, mark, paths[mark], paths["input"]) for mark in MARKS)


def write_study(folder: Path, genome: Genome, changed: float, rng: random.Random) -> None:
    experiment = random.Random(str(rng.getstate()))
    sheet = list(write_condition(folder, genome, "healthy", experiment))
    change_domains(genome, changed, rng)
    sheet += write_condition(folder, genome, "tumour", experiment)
    write(folder / "study.tsv", [("condition", "replicate", "mark", "file", "control"), *sheet])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="decides the genome and its domains")
    parser.add_argument("--depth", type=float, default=1.0, help="multiplies the number of reads")
    parser.add_argument("--changed", type=float, default=0.0, metavar="SHARE",
                        help="give this share of the domains another state")
    parser.add_argument("--study", action="store_true",
                        help="write study.tsv: replicates from before and after the change")
    options = parser.parse_args()
    if options.depth <= 0 or not 0 <= options.changed <= 1:
        parser.error("--depth must be positive, and --changed between 0 and 1")

    options.folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(options.seed)
    genome = make_genome(rng)
    write_annotation(options.folder, genome, rng)
    if options.study:
        write_study(options.folder, genome, options.changed, rng)
        return
    change_domains(genome, options.changed, rng)
    experiment = random.Random(f"{options.seed} {options.depth} {options.changed}")
    write_experiment(options.folder, genome, options.depth, experiment)


if __name__ == "__main__":
    main()
