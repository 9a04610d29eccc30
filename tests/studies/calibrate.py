#!/usr/bin/python3
"""Print the calibration of chromdom's default p-values, q-values, intervals and choices.

Each file `trials_AREA.py` beside this one holds trials; see measures.py. A cell is in bold if it
misses its target. One that misses by over three standard errors has a dagger, and the exit status
is then 1.
"""

import argparse
import collections
import contextlib
import importlib
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from simulators import WORLDS

AREAS = sorted(path.stem.removeprefix("trials_")
               for path in Path(__file__).parent.glob("trials_*.py"))


def run(task):
    """Return a run's world, and its hits and cases for each measure."""
    function, seed, world = task
    counts = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        try:
            for measure, hits, cases in function(seed, world):
                counts[measure] = np.add(counts.get(measure, 0.0), (hits, cases))
        except RuntimeError as error:
            raise RuntimeError(f"{function.__name__}, seed {seed}, {world}: {error}") from None
    return world, counts


def tasks(options):
    for area in options.areas or AREAS:
        for function in vars(importlib.import_module(f"trials_{area}")).values():
            if not hasattr(function, "runs") or options.trial not in function.__name__:
                continue
            runs = options.runs or (function.quick if options.quick else function.runs)
            for world in function.worlds or WORLDS:
                if options.world in world:
                    yield from ((function, options.seed + i, world) for i in range(runs))


def judge(measure, counts):
    """Return a cell's share, and by how many standard errors it misses its target.

    The error is the larger of the binomial one at the target and that between the runs, since the
    cases of one run are seldom independent.
    """
    hits, cases = np.array(counts, dtype=float).T
    share = hits.sum() / cases.sum()
    target = np.clip(share, measure.least, measure.most)
    if share == target:
        return share, 0.0
    between = np.sum((hits - share * cases) ** 2) / cases.sum() ** 2
    return share, abs(share - target) / np.sqrt(max(between, target * (1 - target) / cases.sum()))


def print_table(results):
    """Print a Markdown table, and return the cells that fail beyond doubt.

    Measures of one name share a row.
    """
    worlds = [w for w in dict.fromkeys([*WORLDS, *(w for row in results.values() for w in row)])
              if any(w in row for row in results.values())]
    print("| default | measures | runs | " + " | ".join(worlds) + " |")
    print("|---|---|" + "--:|" * (len(worlds) + 1))
    failed = []
    for name in dict.fromkeys(measure.name for measure in results):
        measures = [measure for measure in results if measure.name == name]
        cells = {world: [] for world in worlds}
        for measure in measures:
            for world, counts in results[measure].items():
                share, missed = judge(measure, counts)
                text = f"{100 * share:.{0 if measure.kind in ('power', 'right') else 1}f}"
                cells[world].append(f"**{text}{'†' * int(missed > 3)}**" if missed else text)
                if missed > 3:
                    failed.append(f"{name}, {measure.kind}, {world}: {text}%")
        runs = min(len(counts) for measure in measures for counts in results[measure].values())
        print(f"| {name} | {' / '.join(measure.kind for measure in measures)} | {runs} | "
              + " | ".join(map(" / ".join, cells.values())) + " |")
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=", ".join(AREAS))
    parser.add_argument("--quick", action="store_true", help="the few seeds that the tests run")
    parser.add_argument("--runs", type=int, help="this many seeds of every trial")
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    parser.add_argument("--trial", default="", help="only trials with this in their name")
    parser.add_argument("--world", default="", help="only worlds with this in their name")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs at a time")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    results = collections.defaultdict(lambda: collections.defaultdict(list))
    with multiprocessing.Pool(options.jobs) as pool:
        for world, counts in pool.imap(run, list(tasks(options))):
            for measure, (hits, cases) in counts.items():
                if cases:
                    results[measure][world].append((hits, cases))
    if not results:
        sys.exit("no trial was run")
    if failed := print_table(results):
        sys.exit("\n".join(f"failed: {cell}" for cell in failed))


if __name__ == "__main__":
    main()
