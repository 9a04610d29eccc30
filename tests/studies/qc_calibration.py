#!/usr/bin/python3
"""How often does qc flag a spoiled library, and how often a good one?

Spoils the libraries of simulated studies (tests/quality/simulate_study.py) and, if
CHROMDOM_TEST_DATA is set, of real ones. For each kind of study and fault it prints the spoiled
libraries, those of them that got the right word, and the good libraries and their flags. The
simulation's weak replicate counts in the rows called "as made", and is left out of the others.
Where two against two cannot show which pair was swapped, qc says so; those flags count apart.
The last rows add up the default, the harsh and the real studies.
"""

import argparse
import csv
import gzip
import io
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "quality"))
import simulate_study as simulation  # noqa: E402

CONTROL = "input"
EITHER_WAY = "or its replicate is", "or in the other sample"
DIGITS = np.array([list(b"%5d" % count) for count in range(99999)] + [list(b"   NA")], np.uint8)


class Study:
    """Counts by (sample, mark), at places that are the starts of a table's lines."""

    def __init__(self, places, counts, conditions, weak=()):
        self.places, self.counts = places, counts
        self.conditions, self.weak = conditions, set(weak)

    def having(self, counts):
        return Study(self.places, counts, self.conditions, self.weak)

    def only(self, wanted):
        return self.having({key: value for key, value in self.counts.items() if wanted(*key)})

    def undesigned(self):
        return Study(self.places, self.counts, None, self.weak)

    def split(self, parts, rng):
        """Each sample becomes a condition, whose replicates share out its reads."""
        counts = {(f"{sample}_{part}", mark): share for (sample, mark), whole in self.counts.items()
                  for part, share in enumerate(rng.multinomial(whole, [1 / parts] * parts).T)}
        return Study(self.places, counts, {sample: sample.split("_")[0] for sample, _ in counts})

    def chips(self):
        return [key for key in self.counts if key[1].lower() != CONTROL and key not in self.weak]

    def table(self):
        samples, marks = (list(dict.fromkeys(key[i] for key in self.counts)) for i in (0, 1))
        rows = len(self.places)
        yield "\t".join(["sample", "chrom", "start", "end", *marks]).encode() + b"\n"
        for sample in samples:
            parts = [np.tile(np.frombuffer(sample.encode() + b"\t", np.uint8), (rows, 1)),
                     self.places]
            for mark in marks:
                counts = self.counts.get((sample, mark))
                counts = np.full(rows, -1) if counts is None else np.minimum(counts, 99998)
                parts += [np.full((rows, 1), ord("\t"), np.uint8), DIGITS[counts]]
            text = np.hstack([*parts, np.full((rows, 1), ord("\n"), np.uint8)]).ravel()
            yield text[text > 0].tobytes().replace(b" ", b"")

    def flags(self):
        stream = subprocess.run(["chromdom", "import", "-q", "-t1"], input=b"".join(self.table()),
                                stdout=subprocess.PIPE, check=True).stdout
        with tempfile.NamedTemporaryFile("w") as design:
            print("sample\tcondition", *map("\t".join, (self.conditions or {}).items()),
                  sep="\n", file=design, flush=True)
            options = ["--design", design.name] if self.conditions else []
            table = subprocess.run(["chromdom", "qc", "-q", "-t1", *options], input=stream,
                                   stdout=subprocess.PIPE, check=True).stdout
        rows = csv.DictReader(io.StringIO(table.decode()), delimiter="\t")
        return {(row["sample"], row["mark"]): row["flag"] for row in rows}


def as_places(rows):
    lines = np.array(["\t".join(map(str, row)).encode() for row in rows])
    return lines.view(np.uint8).reshape(len(lines), -1)


def simulate(world, width):
    """The study's reads as counts. Each read is placed as the simulator does, but never written."""
    genome = simulation.Genome(world, np.random.default_rng(world.seed))
    step, counts = width // simulation.BIN, {}
    starts = [(name, start) for name, span in genome.spans.items() for start in span[::step]]

    def count_reads(path, genome, expected, rng):
        bins = np.repeat(np.arange(genome.size), rng.poisson(expected * (1 - world.clumps)))
        moved = rng.random(len(bins)) + rng.normal(0, world.spill / simulation.BIN, len(bins))
        bins = np.clip(bins + np.floor(moved).astype(int), 0, genome.size - 1)
        reads = np.bincount(bins, rng.geometric(1 - world.clumps, len(bins)), genome.size)
        reads = np.where(genome.mappability > 0, reads, 0).astype(int)
        key = tuple(path.name.split(".")[0].split("_"))
        counts[key] = np.add.reduceat(reads, [start for _, start in starts])
        return reads.sum()

    simulation.write_reads = count_reads
    for condition in range(2):
        for replicate in range(1, world.replicates + 1):
            list(simulation.write_sample(Path(), genome, condition, replicate))
    offsets = [(name, (start - genome.spans[name].start) * simulation.BIN)
               for name, start in starts]
    weak = [key for key in counts if key[0] == f"A{world.replicates}" and key[1] != CONTROL]
    return Study(as_places((name, at, at + width) for name, at in offsets), counts,
                 {sample: sample[0] for sample, _ in counts}, weak)


def read_counts(path, name_of, conditions=None):
    """name_of(sample, column) gives a library's sample and mark, or None to leave it out."""
    with gzip.open(path, "rt") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    counts, places = defaultdict(list), {}
    for number, row in enumerate(rows):
        sample = row.pop("sample", "S")
        place = [row.pop(title, None) for title in ("chrom", "start", "end")]
        places[tuple(place) if place[0] else ("chr1", 200 * number, 200 * number + 200)] = True
        for column, value in row.items():
            counts[name_of(sample, column)].append(int(value))
    counts = {key: np.array(values) for key, values in counts.items() if key}
    return Study(as_places(places), counts,
                 conditions and {sample: conditions(sample) for sample, _ in counts})


def real_studies(data, rng):
    def same(*key):
        return key

    def by_animal(_, column):
        mark, animal, technical = column.split("_")
        return (animal, mark) if technical == "tech1" else None

    cuttag = read_counts(data / "cuttag_3x2x3/counts.200bp.tsv.gz", same, lambda name: name[0])
    yield "CUT&Tag 3 + 3", cuttag
    yield "CUT&Tag 2 + 2", cuttag.only(lambda sample, _: sample[-1] != "3")
    yield "CUT&Tag, no design", cuttag.undesigned()
    yield "rat, 4 animals", read_counts(data / "rat_liver_4marks/counts.1kb.tsv.gz", by_animal,
                                        lambda _: "liver")
    roadmap = read_counts(data / "roadmap_counts_pilot/counts.200bp.tsv.gz", same)
    yield "Roadmap, 2 cell lines", roadmap
    yield "Roadmap, reads split 3 + 3", roadmap.split(3, rng)
    yield "Roadmap, 1 cell line", roadmap.only(lambda sample, _: sample == "E123")
    yield "chr21, 1 sample", read_counts(data / "reads_epicseg_chr21/counts.txt.gz", same)


def pick(rng, items):
    return items[rng.integers(len(items))]


def faults(study, rng, conditions_differ):
    """Yields a fault's name, its word, and the libraries that take the place of others."""
    counts, chips = study.counts, study.chips()

    def exchanged(*pairs):
        return {key: counts[other] for pair in pairs for key, other in (pair, pair[::-1])}

    def diluted(key, share):
        covered = np.convolve(sum(counts.values()), np.ones(25), "same") > 0
        uniform = rng.poisson(share * counts[key].sum() * covered / covered.sum())
        return {key: rng.binomial(counts[key], 1 - share) + uniform}

    for share in 0.5, 0.75, 1:
        yield f"{share:.0%} uniform reads", "weak", diluted(pick(rng, chips), share)
    for share in 0.1, 0.03:
        key = pick(rng, chips)
        yield f"thinned to {share:.0%}", "shallow", {key: rng.binomial(counts[key], share)}
    key = pick(rng, chips)
    yield "a file twice", "copy", {key: counts[pick(rng, [k for k in chips if k != key])]}
    controls = [key for key in counts if key[1].lower() == CONTROL]
    replicated = len({sample for sample, _ in counts}) > 1
    for name, others in ("two marks", chips * replicated), ("ChIP and input", controls):
        for where, across in ("swapped", False), ("of two samples swapped", True):
            pairs = [(a, b) for a in chips for b in others
                     if a[1] != b[1] and (a[0] != b[0]) == across]
            if pairs:
                yield f"{name} {where}", "swapped", exchanged(pick(rng, pairs))
    if conditions_differ and study.conditions:
        pairs = [(a, b) for a in chips for b in chips
                 if a[1] == b[1] and study.conditions[a[0]] < study.conditions[b[0]]]
        (first, _), (second, _) = pair = pick(rng, pairs)
        yield "one mark's pair swapped", "swapped", exchanged(pair)
        yield "two samples swapped", "swapped", exchanged(
            *((key, (second, key[1])) for key in counts
              if key[0] == first and (second, key[1]) in counts))


def tally(totals, kind, fault, word, flags, spoiled, excused, verbose):
    for key, flag in flags.items():
        if key in excused and key not in spoiled:
            continue
        right = word in flag if key in spoiled else flag == "NA"
        either = word == "swapped" and any(words in flag for words in EITHER_WAY)
        totals[kind, fault].update(["spoiled", "found" * right] if key in spoiled else
                                   ["good", "either way" if either else "flagged" * (not right)])
        if verbose and not right and not either:
            print(kind, fault, "MISSED" if key in spoiled else "FALSE", *key, flag, file=sys.stderr)


def try_study(totals, kind, study, rng, rounds, conditions_differ, verbose):
    tally(totals, kind, "as made", "weak", study.flags(), study.weak, (), verbose)
    for _ in range(rounds):
        for fault, word, changed in faults(study, rng, conditions_differ):
            # A file that is given twice is flagged in both places, and either may be the original.
            twins = {key for key, counts in study.counts.items()
                     if word == "copy" and any(counts is other for other in changed.values())}
            # Controls show a swap of samples only where copy numbers differ.
            controls = {key for key in changed
                        if key[1].lower() == CONTROL and fault == "two samples swapped"}
            tally(totals, kind, fault, word, study.having(study.counts | changed).flags(),
                  set(changed) - controls, study.weak | twins | controls, verbose)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="of each kind of simulated study")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=10, help="of faults in each real study")
    parser.add_argument("--width", type=int, default=1000, help="of the simulated bins")
    parser.add_argument("--verbose", action="store_true", help="list each wrong answer")
    options = parser.parse_args()
    totals, rng = defaultdict(Counter), np.random.default_rng(options.first_seed)

    def run(kind, study, rounds, conditions_differ=True):
        try_study(totals, kind, study, rng, rounds, conditions_differ, options.verbose)

    for seed in range(options.first_seed, options.first_seed + options.seeds):
        for name, world in simulation.WORLDS.items():
            def make(**changes):
                return simulate(replace(world, seed=seed, **changes), options.width)

            study = make()
            run(f"{name} 3 + 3", study, 1)
            run(f"{name} 2 + 2", make(replicates=2), 1)
            run(f"{name}, no controls", study.only(lambda _, mark: mark != CONTROL), 1)
            run(f"{name}, no design", study.undesigned(), 0)
            run(f"{name}, no gains", make(gains=0), 1)
            run(f"{name}, conditions alike", make(changed=0, gains=0), 0)
            run(f"{name}, conditions alike 2 + 2", make(changed=0, gains=0, replicates=2), 0)
            run(f"{name}, three donors", make(batch_sites=0.8), 0)
            run(f"{name}, H3K27me3 lost", make(lost_mark="H3K27me3", retained=0.1), 0)
            run(f"{name}, a third of the depth",
                make(least_depth=world.least_depth / 3, most_depth=world.most_depth / 3), 0)
    if options.rounds and "CHROMDOM_TEST_DATA" in os.environ:
        for name, study in real_studies(Path(os.environ["CHROMDOM_TEST_DATA"]), rng):
            run(name, study, options.rounds, conditions_differ="split" in name)
    for (kind, fault), counts in list(totals.items()):
        world = next((name for name in simulation.WORLDS if kind.startswith(name)), "real")
        totals[f"all {world}", fault].update(counts)
    titles = "spoiled", "found", "good", "flagged", "either way"
    print("study", "fault", *titles, sep="\t")
    for key, counts in totals.items():
        print(*key, *(counts[title] for title in titles), sep="\t")


if __name__ == "__main__":
    main()
