#!/usr/bin/env python3
"""Simulates one ChIP-seq experiment on a genome of mouse size, for benchmarks.

    make_reads.py OUTPUT [--reads N] [--seed N] [--length N] [--paired] [--step N]

The ending of OUTPUT chooses what is written:

    .bam    sorted reads, with Illumina's names, bases from one genome, falling qualities and an
            aligner's tags, so that it compresses as a real file does (needs samtools)
    .bw     the coverage of the same fragments in steps, as counts per million (needs pyBigWig)
    .bed    17,000 genes, whose TSSs lie on multiples of 200
    .sizes  the chromosomes

A third of the fragments come from peaks at the genes. The genes are the same for every seed.
"""
import argparse
import struct
import subprocess
from pathlib import Path

import numpy as np

MEGABASES = [197, 182, 160, 156, 153, 150, 153, 132, 124, 130, 122, 121, 120, 125, 103, 98, 95, 91,
             61, 167]
SIZES = {f"chr{name}": size * 1_000_000 + 4321
         for name, size in zip([*range(1, 20), "X"], MEGABASES)}
GENOME = sum(SIZES.values())
GENES = 17_000
MARGIN = 100_000  # kept clear at each end of a chromosome
BATCH = 100_000  # records made at once
NAME = b"D00360:94:H2YT5BCXX:1:0000:00000:00000\0"
TAGS = b"ASc\0XNC\0XMC\0XOC\0XGC\0NMC\0YTZUU\0"


def starts_of_genes(index, size):
    random = np.random.default_rng([0, index])
    count = GENES * sum(list(SIZES.values())[:index + 1]) // GENOME
    count -= GENES * sum(list(SIZES.values())[:index]) // GENOME
    return np.sort(random.integers(MARGIN // 200, (size - MARGIN) // 200, count)) * 200


def fragments(options):
    """Yields each chromosome's index, and the starts and ends of its fragments."""
    total = options.reads // (2 if options.paired else 1)
    shares = np.array(list(SIZES.values())) / GENOME
    counts = np.random.default_rng(options.seed).multinomial(total, shares)
    for index, (size, count) in enumerate(zip(SIZES.values(), counts)):
        random = np.random.default_rng([options.seed, index, 1])
        genes = starts_of_genes(index, size)
        heights = random.lognormal(0, 1.2, len(genes))
        peaks = random.choice(genes, count // 3, p=heights / heights.sum())
        middles = np.concatenate([peaks + random.normal(0, 600, len(peaks)).astype(np.int64),
                                  random.integers(MARGIN, size - MARGIN, count - len(peaks))])
        lengths = np.maximum(random.normal(200, 35, count), options.length).astype(np.int64)
        yield index, middles - lengths // 2, middles - lengths // 2 + lengths


def record_type(length):
    return np.dtype([
        ("size", "<i4"), ("chromosome", "<i4"), ("start", "<i4"), ("name_length", "u1"),
        ("mapq", "u1"), ("bin", "<u2"), ("operations", "<u2"), ("flag", "<u2"), ("length", "<i4"),
        ("mate_chromosome", "<i4"), ("mate_start", "<i4"), ("template", "<i4"),
        ("name", "u1", len(NAME)), ("cigar", "<u4"), ("bases", "u1", (length + 1) // 2),
        ("qualities", "u1", length), ("tags", "u1", len(TAGS))])


def place_reads(index, starts, ends, options, random):
    """The fields that sorting must keep together, in order of position."""
    count = len(starts)
    flipped = random.random(count) < 0.5
    duplicate = np.where(random.random(count) < 0.05, 1024, 0)
    cluster = random.integers(0, 64 * 20_000 * 90_000, count)
    last = ends - options.length
    if options.paired:
        fields = {"start": [starts, last], "mate_start": [last, starts],
                  "template": [ends - starts, starts - ends], "cluster": [cluster, cluster],
                  "flag": [np.where(flipped, 163, 99) + duplicate,
                           np.where(flipped, 83, 147) + duplicate],
                  "mate_chromosome": [np.full(2 * count, index)]}
    else:
        fields = {"start": [np.where(flipped, last, starts)], "mate_start": [np.full(count, -1)],
                  "template": [np.zeros(count)], "cluster": [cluster],
                  "flag": [16 * flipped + duplicate], "mate_chromosome": [np.full(count, -1)]}
    order = np.argsort(np.concatenate(fields["start"]), kind="stable")
    return {name: np.concatenate(parts)[order] for name, parts in fields.items()}


def names(clusters):
    text = np.tile(np.frombuffer(NAME, np.uint8), (len(clusters), 1))
    parts = {25: (1101 + clusters % 64, 4), 31: (1000 + clusters // 64 % 20_000, 5),
             37: (2000 + clusters // 64 // 20_000, 5)}
    for last, (numbers, digits) in parts.items():
        for place in range(digits):
            text[:, last - place] = ord("0") + numbers // 10 ** place % 10
    return text


def qualities(count, length, random):
    """Runs of one quality, which change more often and fall further toward the read's end."""
    wear = np.linspace(1, 3, length, dtype=np.float32)
    loss = random.standard_exponential((count, length), np.float32) * 2 * wear
    drawn = np.clip(41 - loss, 2, 41).astype(np.uint8)
    changes = random.random((count, length), np.float32) < 0.15 * wear
    latest = np.maximum.accumulate(np.where(changes, np.arange(length, dtype=np.int16), 0), axis=1)
    return np.take_along_axis(drawn, latest, axis=1)


def records(index, reads, length, genome, random):
    count = len(reads["start"])
    batch = np.zeros(count, record_type(length))
    for name in ("start", "flag", "mate_chromosome", "mate_start", "template"):
        batch[name] = reads[name]
    batch["size"] = batch.itemsize - 4
    batch["chromosome"] = index
    batch["name_length"] = len(NAME)
    batch["mapq"] = np.where(random.random(count) < 0.8, 42, random.integers(0, 42, count))
    batch["operations"] = 1
    batch["length"] = length
    batch["name"] = names(reads["cluster"])
    batch["cigar"] = length << 4
    windows = np.lib.stride_tricks.sliding_window_view(genome, length + length % 2)
    bases = windows[(reads["start"] + index * 1_000_003) % len(windows)]
    batch["bases"] = bases[:, 0::2] << 4 | bases[:, 1::2]
    batch["qualities"] = qualities(count, length, random)
    batch["tags"] = np.frombuffer(TAGS, np.uint8)
    mismatches = random.poisson(0.3, count)
    batch["tags"][:, 3] = -5 * mismatches % 256
    batch["tags"][:, 11] = batch["tags"][:, 23] = mismatches
    return batch.tobytes()


def bam_header():
    text = "@HD\tVN:1.6\tSO:coordinate\n@CO\tSimulated reads\n"
    text += "".join(f"@SQ\tSN:{name}\tLN:{size}\n" for name, size in SIZES.items())
    header = b"BAM\1" + struct.pack("<i", len(text)) + text.encode() + struct.pack("<i", len(SIZES))
    for name, size in SIZES.items():
        header += struct.pack(f"<i{len(name) + 1}si", len(name) + 1, name.encode(), size)
    return header


def write_bam(options):
    genome = np.random.default_rng(0).choice(np.array([1, 2, 4, 8], np.uint8), 1 << 23)
    random = np.random.default_rng([options.seed, 2])
    command = ["samtools", "view", "--no-PG", "-b", "-o", options.output, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as samtools:
        samtools.stdin.write(bam_header())
        for index, starts, ends in fragments(options):
            reads = place_reads(index, starts, ends, options, random)
            for first in range(0, len(reads["start"]), BATCH):
                part = {name: values[first:first + BATCH] for name, values in reads.items()}
                samtools.stdin.write(records(index, part, options.length, genome, random))
    if samtools.returncode:
        raise SystemExit("samtools failed")


def write_bigwig(options):
    import pyBigWig

    step = options.step
    scale = 1e6 / (options.reads // (2 if options.paired else 1))
    track = pyBigWig.open(str(options.output), "w")
    track.addHeader(list(SIZES.items()))
    for (name, size), (_, starts, ends) in zip(SIZES.items(), fragments(options)):
        steps = -(-size // step)
        changes = (np.bincount(starts // step, minlength=steps)
                   - np.bincount((ends - 1) // step + 1, minlength=steps))
        edges = np.union1d([0], np.flatnonzero(changes))
        values = np.cumsum(changes[edges]) * scale
        track.addEntries([name] * len(edges), (edges * step).tolist(),
                         ends=[*(edges[1:] * step).tolist(), size], values=values.tolist())
    track.close()


def write_genes(options):
    random = np.random.default_rng(0)
    with open(options.output, "w") as file:
        for index, (name, size) in enumerate(SIZES.items()):
            for number, tss in enumerate(starts_of_genes(index, size)):
                length = random.integers(1000, 60_000)
                start, strand = (tss, "+") if random.random() < 0.5 else (tss - length, "-")
                print(name, start, start + length, f"{name}.{number}", 0, strand, sep="\t",
                      file=file)


def write_sizes(options):
    options.output.write_text("".join(f"{name}\t{size}\n" for name, size in SIZES.items()))


def main():
    writers = {".bam": write_bam, ".bw": write_bigwig, ".bed": write_genes, ".sizes": write_sizes}
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--reads", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--length", type=int, default=75, help="bases in a read")
    parser.add_argument("--paired", action="store_true")
    parser.add_argument("--step", type=int, default=50, help="bases in a step of the bigWig")
    options = parser.parse_args()
    if options.output.suffix not in writers:
        parser.error("OUTPUT must end in one of " + ", ".join(writers))
    writers[options.output.suffix](options)


if __name__ == "__main__":
    main()
