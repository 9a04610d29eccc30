"""The workflow's settings, samples and contrasts, read and checked before any job starts."""

import csv
import io
import os
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any
from urllib.parse import quote

# The settings that name a file, and may be left out.
FILES = ("sizes", "blacklist", "regions", "genes", "expression", "terms")
# The columns of `chromdom bin --list` that decide the bins. The others are the design.
LIBRARY_COLUMNS = ("sample", "mark", "file", "role", "format", "spike_in", "spike_in_reads",
                   "spike_in_factor")
UNKNOWN = "NA"
REFERENCE = re.compile(r"control|ctrl|wt|wild.?type|untreated|vehicle|dmso|mock|normal|healthy",
                       re.IGNORECASE)
MOST_CONDITIONS_IN_PAIRS = 5

Contrast = tuple[str, str]
Row = dict[str, str]


@dataclass
class Sample:
    name: str
    is_unnamed: bool  # the only sample of a sheet that names none; it is then called NA
    files: list[str]
    description: str  # all that the sheet decides about this sample's bins
    design: dict[str, str]

    @property
    def condition(self) -> str:
        return self.design["condition"]


@dataclass
class Settings:
    sheet: str
    files: dict[str, str]  # those of FILES that are given
    results: str
    emission: str | None  # None leaves the choice to train
    states: list[int]
    starts: int
    held_out: list[str]
    criterion: str
    contrasts: list[Any] | None  # None leaves the choice to the conditions
    options: dict[str, list[str]]

    @property
    def binarize(self) -> bool:
        return (self.emission or "").split(":")[0] == "bernoulli"

    def paths(self, *names: str) -> list[str]:
        return [self.files[name] for name in names if name in self.files]

    def file_options(self, *names: str) -> list[str]:
        return [f"--{name}={self.files[name]}" for name in names if name in self.files]

    def bin_options(self, sample: Sample) -> list[str]:
        chosen = [] if sample.is_unnamed else [f"--sample={sample.name}"]
        return [f"--sheet={self.sheet}", *chosen,
                *self.file_options("sizes", "blacklist", "regions"), *self.options["bin"]]

    def train_options(self) -> list[str]:
        return (["-e", self.emission] if self.emission else []) + self.options["train"]

    def chromosomes(self, held_out: bool) -> str:
        """A condition for `chromdom select`."""
        names = ",".join(f'"{name}"' for name in self.held_out)
        return f"chrom in ({names})" if held_out else f"not chrom in ({names})"


def items(value: Any) -> list[Any]:
    """A list may also be given as its only item, or left empty."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def words(value: Any) -> list[str]:
    return [str(item) for item in items(value)]


def positive(name: str, text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        sys.exit(f"{name} needs whole numbers from 1 up, not '{text}'")
    return int(text)


def overlay(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    for name in given.keys() - defaults.keys():
        sys.exit(f"there is no setting '{name}'; there are {', '.join(defaults)}")
    return defaults | given


def read_files(values: dict[str, Any]) -> dict[str, str]:
    files = {name: str(values[name]) for name in FILES if values[name]}
    for name, path in files.items():
        if not os.path.isfile(path):
            sys.exit(f"{name}: there is no file '{path}'")
        if name in ("expression", "terms") and "genes" not in files:
            sys.exit(f"{name} needs the setting genes too")
    return files


def read_settings(defaults: dict[str, Any], given: dict[str, Any]) -> Settings:
    values = overlay(defaults, given)
    options = overlay(defaults["options"], values["options"] or {})
    for name in ("sheet", "results"):
        if values[name] in (None, ""):
            sys.exit(f"{name} needs a path")
    states = sorted({positive("states", word) for word in words(values["states"])})
    if not states:
        sys.exit("states needs at least one number")
    if values["criterion"] not in (None, "persistence", "bic", "replicates"):
        sys.exit("criterion must be null, persistence, bic or replicates")
    if any(word.partition("=")[0] == "--cells" for word in words(options["bin"])):
        sys.exit("options: bin cannot have --cells, since the workflow's samples are the sheet's")
    return Settings(
        sheet=str(values["sheet"]),
        files=read_files(values),
        results=str(values["results"]).rstrip("/"),
        emission=values["emission"],
        states=states,
        starts=positive("starts", str(values["starts"])),
        held_out=words(values["held_out"]),
        criterion=str(values["criterion"] or ("held-out" if values["held_out"] else "persistence")),
        contrasts=None if values["contrasts"] is None else items(values["contrasts"]),
        options={name: words(value) for name, value in options.items()},
    )


def file_name(name: str) -> str:
    """Distinct for distinct names, and safe in any folder: `ES day/2` is `ES+20day+2F2`."""
    return quote(name, safe="", errors="surrogateescape").replace("%", "+")


def list_sheet(sheet: str, options: list[str]) -> list[Row]:
    """chromdom reads the sheet, so every form of it works."""
    if not shutil.which("chromdom"):
        sys.exit("chromdom is not on PATH")
    command = ["chromdom", "bin", "--quiet", "--list", f"--sheet={sheet}", *options]
    listing = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="surrogateescape")
    if listing.returncode != 0:
        sys.exit(listing.returncode)
    titles, *rows = (line.split("\t") for line in listing.stdout.rstrip("\n").split("\n"))
    return [dict(zip(titles, row, strict=True)) for row in rows]


def shared_columns(listing: list[Row]) -> str:
    """Each sample's bins have the whole sheet's columns. These follow from the marks, which of them
    have a control, and which pairs of them have unlike controls in some sample."""
    controls: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for row in listing:
        files = controls[row["sample"]].setdefault(row["mark"], set())
        if row["role"] == "control":
            files.add(row["file"])
    marks = list(dict.fromkeys(row["mark"] for row in listing))
    controlled = {row["mark"] for row in listing if row["role"] == "control"}
    unlike = {(first, second) for own in controls.values()
              for first, second in combinations(sorted(own), 2) if own[first] != own[second]}
    return repr((marks, sorted(controlled), sorted(unlike)))


def read_samples(sheet: str, options: list[str]) -> dict[str, Sample]:
    """The samples by their files' names. The options are those of bin."""
    listing = list_sheet(sheet, options)
    columns = shared_columns(listing)
    rows = defaultdict(list)
    for row in listing:
        rows[row["sample"]].append(row)
    samples = {}
    for name, own in rows.items():
        files = sorted({row["file"] for row in own})
        libraries = [[row.get(title, UNKNOWN) for title in LIBRARY_COLUMNS] for row in own]
        design = {title: level for title, level in own[0].items() if title not in LIBRARY_COLUMNS}
        # Snakemake would take braces in an input's name for a wildcard, so such a file is watched
        # through the description.
        watched = {file: os.stat(file).st_mtime_ns for file in files if "{" in file}
        samples[file_name(name)] = Sample(name=name,
                                          is_unnamed=list(rows) == [UNKNOWN],
                                          files=[file for file in files if file not in watched],
                                          description=repr((columns, libraries, watched)),
                                          design={"condition": UNKNOWN} | design)
    return samples


def design_table(samples: list[Sample], blank: bool = False) -> str:
    """For `chromdom cat --design`. A blank one removes the design."""
    text = io.StringIO()
    table = csv.writer(text, delimiter="\t", lineterminator="\n")
    table.writerow(["sample_name", *samples[0].design])
    for sample in samples:
        levels = [UNKNOWN if blank else level for level in sample.design.values()]
        table.writerow([sample.name, *levels])
    return text.getvalue()


def count_replicates(samples: Iterable[Sample]) -> Counter[str]:
    """The number of samples of each condition, in the sheet's order."""
    return Counter(sample.condition for sample in samples if sample.condition != UNKNOWN)


def default_contrasts(conditions: list[str]) -> list[Contrast]:
    references = [name for name in conditions if REFERENCE.fullmatch(name)]
    if len(references) == 1 or len(conditions) > MOST_CONDITIONS_IN_PAIRS:
        reference = (references + conditions)[0]
        return [(reference, name) for name in conditions if name != reference]
    # The sort is stable, so a change goes from a reference, or else from the earlier condition.
    return list(combinations(sorted(conditions, key=lambda name: name not in references), 2))


def read_contrast(given: Any, conditions: list[str]) -> Contrast:
    """[FROM, TO], or the text FROM,TO. A name may hold a comma itself, so each is tried."""
    if isinstance(given, str):
        pairs = [[given[:at].strip(), given[at + 1:].strip()]
                 for at, letter in enumerate(given) if letter == ","]
    else:
        pairs = [words(given)]
    for pair in pairs:
        if len(pair) == len(set(pair) & set(conditions)) == 2:
            return pair[0], pair[1]
    if not conditions:
        sys.exit("contrasts needs a sheet with a column called condition")
    sys.exit(f"contrasts: {given!r} is not two of the sheet's conditions, which are {conditions}; "
             "write [[FROM, TO], ...], with quotes around a name such as '010' or 'no'")


def read_contrasts(given: list[Any] | None, conditions: list[str]) -> dict[str, Contrast]:
    """The contrasts by their folders' names."""
    if given is None:
        pairs = default_contrasts(conditions)
    elif len(given) == 2 and set(words(given)) <= set(conditions):
        pairs = [read_contrast(given, conditions)]
    else:
        pairs = [read_contrast(item, conditions) for item in given]
    contrasts: dict[str, Contrast] = {}
    for pair in pairs:
        folder = "_to_".join(map(file_name, pair))
        if contrasts.setdefault(folder, pair) != pair:
            sys.exit(f"two contrasts would be called {folder}; rename one of their conditions")
    return contrasts


def lines(path: str) -> list[str]:
    """Empty for a file that is not there, as after a run that was told to stop early."""
    return Path(path).read_text(errors="replace").splitlines() if os.path.exists(path) else []


def read_table(path: str) -> list[Row]:
    return list(csv.DictReader(lines(path), delimiter="\t", quoting=csv.QUOTE_NONE))


def summary(qc: str, logs: list[str]) -> list[str]:
    """The flagged libraries, the jobs' warnings and diff's counts, which would else lie unread."""
    flags = [f"{qc}: {row['sample']} {row['mark']}: {row['flag']}"
             for row in read_table(qc) if row["flag"] != UNKNOWN]
    said = {line: log for log in logs for line in lines(log) if ": warning: " in line}
    warnings = [f"{log}: {line.partition(': warning: ')[2]}" for line, log in said.items()]
    counts = [f"{log}: {line.removeprefix('chromdom diff: ')}"
              for log in logs for line in lines(log) if line.startswith("chromdom diff: regions: ")]
    return flags + warnings + counts
