"""The way from reads, peaks or counts to decoded states, for chromdom and for ChromHMM.

All paths are relative to a scratch folder inside the work folder, since ChromHMM's wrapper cannot
take a path with a space.
"""
import gzip
import hashlib
import shutil
import tempfile
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from measure import shell
from simulate_study import write

KEPT = Path("../kept")


class Input(NamedTuple):
    stream: str  # for chromdom
    calls: Path  # ChromHMM's folder of binary files
    width: int = 200


def lines(path):
    with (gzip.open if str(path).endswith(".gz") else open)(path, "rt") as file:
        return file.read().splitlines()


def table(path):
    return [line.split("\t") for line in lines(path)]


def fresh(suffix=""):
    """A new name in the scratch folder."""
    return f"{Path(tempfile.mkdtemp(dir='.')).name}/new{suffix}"


def kept(name, sources, command):
    """The folder that the command fills as {}. It runs again only if it or a source has changed."""
    digest = hashlib.sha256(command.encode())
    for source in map(Path, sources):
        for file in sorted(source.iterdir()) if source.is_dir() else [source]:
            digest.update(file.name.encode() + file.read_bytes())
    folder = KEPT / f"{name}-{digest.hexdigest()[:16]}"
    if not folder.exists():
        new = Path(fresh())
        new.mkdir()
        shell(command.format(new, *sources))
        if not folder.exists():  # another run may have been quicker
            new.rename(folder)
    return folder


def chromhmm(arguments):
    """The command, which shows ChromHMM's log only if it fails."""
    return f"ChromHMM {arguments} >log 2>&1 || (tail log >&2; false)"


def write_piece(folder, kind, sample, chrom, start, titles, rows):
    """ChromHMM's tables begin at base 0, so each stretch of a chromosome is one of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    piece = f"{chrom}@{start}"
    write(folder / f"{sample}_{piece}_{kind}.txt", [(sample, piece), titles, *rows])


def binarize_signal(folder):
    sources = sorted(folder.iterdir(), reverse=True)  # signal, and perhaps controlsignal
    control = "-c {2}" if len(sources) > 1 else ""
    return kept("calls", sources, chromhmm(f"BinarizeSignal {control} {{1}} {{0}}"))


def from_counts(titles, rows, control=None):
    """A table of bins that begins with sample, chrom, start and end."""
    folder, source, stream = Path(fresh()), Path(fresh(".tsv")), fresh(".crs")
    write(source, [titles, *rows])
    shell(f"chromdom import -q {source} -o {stream}")
    marks = [title for title in titles[4:] if title != control]
    kinds = {"signal": marks} | ({"controlsignal": [control]} if control else {})
    width = int(rows[0][3]) - int(rows[0][2])
    for (sample, chrom, _), numbered in groupby(
            enumerate(rows), lambda pair: (*pair[1][:2], int(pair[1][2]) - width * pair[0])):
        piece = [row for _, row in numbered]
        for kind, names in kinds.items():
            places = [titles.index(name) for name in names]
            write_piece(folder / kind, kind, sample, chrom, piece[0][2], names,
                        ([row[place] for place in places] for row in piece))
    return Input(stream, binarize_signal(folder), width)


def from_calls(folder):
    stream = fresh(".crs")
    shell(f"chromdom import -q --format chromhmm {folder} -o {stream}")
    return Input(stream, Path(folder))


def binarize_files(sheet, sizes, command):
    """The sheet has ChromHMM's rows: sample, mark, file and perhaps control."""
    folder = Path(fresh())
    folder.mkdir()
    for file in {Path(file) for row in sheet for file in row[2:]}:
        (folder / file.name).symlink_to(file.resolve())
    write(folder / "sheet", ([*row[:2], *(Path(file).name for file in row[2:])] for row in sheet))
    shutil.copy(sizes, folder / "sizes")
    return kept("calls", [folder], chromhmm(command + " {1}/sizes {1} {1}/sheet {0}"))


def bin_files(sheet, options):
    """The sheet is a file, or ChromHMM's rows."""
    if isinstance(sheet, list):
        rows, sheet = sheet, Path(fresh(".tsv"))
        write(sheet, rows)
    stream = fresh(".crs")
    shell(f"chromdom bin -q --sheet {sheet} {options} -o {stream}")
    return stream


def from_regions(sheet, regions, command):
    """Reads that were cut out of a genome, from regions of one chromosome.

    ChromHMM counts them itself, but calls only the regions' bins: the empty rest of the chromosome
    would lower its background.
    """
    bed, sizes, folder = Path(fresh(".bed")), Path(fresh(".sizes")), Path(fresh())
    write(bed, regions)
    write(sizes, [(regions[-1][0], regions[-1][2])])
    controls = "-o {0}/controlsignal" if len(sheet[0]) > 3 else ""
    for file in binarize_files(sheet, sizes, f"{command} -t {{0}}/signal {controls}").glob("*/*"):
        (sample, _), titles, *rows = table(file)
        kind = file.parent.name
        for chrom, start, end in regions:
            write_piece(folder / kind, kind, sample, chrom, start, titles,
                        rows[int(start) // 200:int(end) // 200])
    return Input(bin_files(sheet, f"--regions {bed}"), binarize_signal(folder))


class Chromdom:
    def __init__(self, emission=None):
        self.option = f"-e '{emission}'" if emission else ""
        self.name = f"`-e {emission}`" if emission else "chromdom"

    def segment(self, data, states):
        """Returns the decoded stream, and the stored model."""
        decoded, model = fresh(".crs"), fresh(".json")
        shell(f"chromdom train -q -k {states} {self.option} --save {model} {data.stream} | "
              f"chromdom decode -q -o {decoded}")
        return decoded, model

    def apply(self, model, data):
        decoded = fresh(".crs")
        shell(f"chromdom decode -q --model {model} {data.stream} -o {decoded}")
        return decoded


class ChromHMM:
    name = "ChromHMM"

    def segment(self, data, states):
        options = (f"-p 0 -b {data.width} -noautoopen -nobrowser -noenrich -noimage "
                   f"{{1}} {{0}} {states} none")
        # With few marks its default start cannot make many states, and it asks for a random one.
        command = (f"ChromHMM LearnModel {options} >log 2>&1 || if grep -q 'use the RANDOM' log; "
                   f"then {chromhmm(f'LearnModel -init random {options}')}; "
                   "else tail log >&2; false; fi")
        learned = kept("learned", [data.calls], command)
        return self.imported(learned, data), learned / f"model_{states}.txt"

    def apply(self, model, data):
        command = chromhmm(f"MakeSegmentation -b {data.width} {{1}} {{2}} {{0}}")
        return self.imported(kept("applied", [model, data.calls], command), data)

    @staticmethod
    def imported(folder, data):
        moved, decoded = Path(fresh()), fresh(".crs")
        moved.mkdir()
        for file in folder.glob("*_segments.bed"):
            rows = []
            for piece, start, end, state in table(file):
                chrom, _, offset = piece.partition("@")
                offset = int(offset or 0)
                rows.append((chrom, int(start) + offset, int(end) + offset, state))
            write(moved / file.name, sorted(rows))
        shell(f"chromdom import -q --format chromhmm --width {data.width} {moved} -o {decoded}")
        return decoded
