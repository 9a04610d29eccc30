"""What a study of calibration is made of: trials, the measures that they count, and pipes."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("CHROMDOM_TEST_DATA", "")).resolve()


@dataclass(frozen=True)
class Measure:
    """A row of the table: a share, which must lie between `least` and `most`."""

    name: str
    kind: str
    least: float = 0.0
    most: float = 1.0


def false_rate(name, nominal):
    return Measure(name, f"false at {nominal:.0%}", most=1.5 * nominal)


def coverage(name):
    return Measure(name, "95% covers", 0.92, 0.97)


def right(name):
    return Measure(name, "right", least=0.85)


def power(name):
    return Measure(name, "power")


def trial(runs, quick=0, worlds=None):
    """Mark a function of (seed, world) as a trial, which runs in an empty folder.

    It yields (measure, hits, cases), which are summed over the seeds. A false discovery rate is
    the mean of each run's share, so it yields (measure, false / max(calls, 1), 1). The whole study
    takes `runs` seeds in each of `worlds`, by default all, and the quick one `quick` seeds.
    """
    def mark(function):
        function.runs, function.quick, function.worlds = runs, quick, worlds
        return function
    return mark


def shell(command, text=None):
    """Run a pipe on `text`, and return what it prints."""
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], input=text or "",
                          capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command}\n{done.stderr}")
    return done.stdout


def number(cell):
    try:
        return float("nan" if cell == "NA" else cell)
    except ValueError:
        return cell


def rows(command, text=None):
    """Run a pipe that prints a table, and return a dictionary for each row."""
    header, *lines = (line.split("\t") for line in shell(command, text).splitlines())
    return [dict(zip(header, map(number, line))) for line in lines]
