"""The workflow's settings and samples, read and checked before any job starts."""

import os
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote


@dataclass
class Sample:
    name: str | None  # None when it is the sheet's only one, which needs no name
    files: list[str]
    description: str  # all that the sheet decides about this sample's bins


@dataclass
class Settings:
    sheet: str
    sizes: str | None
    results: str
    emission: str | None  # None leaves the choice to train
    states: list[int]
    starts: int
    held_out: list[str]
    options: dict[str, list[str]]

    @property
    def binarize(self) -> bool:
        return (self.emission or "").split(":")[0] == "bernoulli"

    def bin_options(self, sample: Sample) -> list[str]:
        chosen = {"sheet": self.sheet, "sample": sample.name, "sizes": self.sizes}
        given = [f"--{option}={value}" for option, value in chosen.items() if value]
        return given + self.options["bin"]

    def train_options(self) -> list[str]:
        return (["-e", self.emission] if self.emission else []) + self.options["train"]

    def chromosomes(self, held_out: bool) -> str:
        """A condition for `chromdom select`."""
        names = ",".join(f'"{name}"' for name in self.held_out)
        return f"chrom in ({names})" if held_out else f"not chrom in ({names})"


def words(value: Any) -> list[str]:
    """A list may also be given as its only item, or left empty."""
    items = value if isinstance(value, list) else [] if value is None else [value]
    return [str(item) for item in items]


def positive(name: str, text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        sys.exit(f"{name} needs whole numbers from 1 up, not '{text}'")
    return int(text)


def overlay(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    for name in given.keys() - defaults.keys():
        sys.exit(f"there is no setting '{name}'; there are {', '.join(defaults)}")
    return defaults | given


def read_settings(defaults: dict[str, Any], given: dict[str, Any]) -> Settings:
    values = overlay(defaults, given)
    options = overlay(defaults["options"], values["options"] or {})
    states = sorted({positive("states", word) for word in words(values["states"])})
    if not states:
        sys.exit("states needs at least one number")
    return Settings(
        sheet=str(values["sheet"]),
        sizes=values["sizes"],
        results=str(values["results"]).rstrip("/"),
        emission=values["emission"],
        states=states,
        starts=positive("starts", str(values["starts"])),
        held_out=words(values["held_out"]),
        options={name: words(value) for name, value in options.items()},
    )


def file_name(sample: str) -> str:
    """Distinct for distinct samples, and safe in any folder: `ES day/2` is `ES+20day+2F2`."""
    return quote(sample, safe="").replace("%", "+")


def read_samples(sheet: str) -> dict[str, Sample]:
    """The samples by their files' names. chromdom reads the sheet, so every form of it works."""
    listing = subprocess.run(["chromdom", "bin", "--quiet", "--list", f"--sheet={sheet}"],
                             stdout=subprocess.PIPE, text=True, errors="surrogateescape")
    if listing.returncode != 0:
        sys.exit(listing.returncode)

    rows = defaultdict(list)
    controls: dict[str, list[tuple[str, str]]] = {}
    for line in listing.stdout.rstrip("\n").split("\n")[1:]:
        sample, mark, file, role = line.split("\t")
        rows[sample].append((mark, file, role))
        controls.setdefault(mark, []).extend([(sample, file)] if role == "control" else [])

    # Each sample gets the whole sheet's columns: its marks, and one for each distinct control.
    distinct = [[], *controls.values()]
    columns = [(mark, distinct.index(control)) for mark, control in controls.items()]
    samples = {}
    for sample, own in rows.items():
        files = sorted({file for _, file, _ in own})
        # Snakemake would take braces in an input's name for a wildcard, so such a file is watched
        # through the description.
        watched = {file: os.stat(file).st_mtime_ns for file in files if "{" in file}
        samples[file_name(sample)] = Sample(name=sample if len(rows) > 1 else None,
                                            files=[file for file in files if file not in watched],
                                            description=repr((columns, own, watched)))
    return samples
