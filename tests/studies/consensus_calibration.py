#!/usr/bin/python3
"""Usage: consensus_calibration.py FOLDER [DATA_SET]...

Makes the consensus of some replicates, and checks it against those that it has not seen, for every
choice of them. The same state in the same bin counts as replicated. Decoded streams are kept in
FOLDER. The real sets come from CHROMDOM_TEST_DATA.

The first table has the share that replicates at each confidence, give or take 0.05, over all
choices; at 0.8 also the least, the median and the most of the single choices. The error is the mean
gap between confidence and share, in twenty classes of confidence. Then come Brier scores, where
less is better: of the confidence, and of three simple rivals for the same states. Last are the
unseen samples of the least choice, and the share at 0.8 where each segment counts once.

With sagaconf on the PATH, a second table scores one sample's own states on the first chromosome, by
`consensus --per-sample` and by SAGAconf's r-value from the same two replicates. By default the
r-value speaks of a matching state within 1 kb, so it is also scored on that event, and also run
with no window.
"""
import gzip
import io
import os
import resource
import shutil
import subprocess
import sys
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("CHROMDOM_TEST_DATA", "absent")).resolve()
SIMULATOR = Path(__file__).resolve().parent.parent / "quality/simulate_study.py"
LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.98)
WINDOW = 1000
SAGACONF = {"SAGAconf": "", "SAGAconf -w 0": "-w 0 -to 1"}


def shell(command):
    return subprocess.run(["bash", "-eo", "pipefail", "-c", command], check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def trained(states):
    return f"chromdom train -q -k {states} | chromdom decode -q"


def simulated(options):
    return (f"{sys.executable} {SIMULATOR} study {options} >&2; cd study;"
            "chromdom bin -q --sheet sheet.tsv --sizes genome.sizes --blacklist blacklist.bed |"
            f"{trained(10)}; rm -r ../study")


def cuttag():
    folder = DATA / "cuttag_3x2x3"
    return (f"chromdom bin -q --sheet {folder}/sheet.tsv --sizes {folder}/mm10.chr1.sizes "
            f"--regions {folder}/region.bed")


def rat(animals, marks):
    with gzip.open(DATA / "rat_liver_4marks/counts.1kb.tsv.gz", "rt") as file:
        titles, *rows = (line.split() for line in file)
    with open("rat.tsv", "w") as file:
        print("sample", *titles[:3], *marks, sep="\t", file=file)
        for animal in animals:
            wanted = [titles.index(f"{mark}_bio{animal}_tech1") for mark in marks]
            for row in rows:
                print(f"rat{animal}", *row[:3], *(row[i] for i in wanted), sep="\t", file=file)
    return "chromdom import -q rat.tsv"


def roadmap(group):
    folder = DATA / "roadmap_published/chr22_18state"
    lines = (line.split() for line in (folder / "groups.tsv").read_text().splitlines())
    files = " ".join(f"{folder}/{name}_*" for name, own in lines if own == group)
    return f"chromdom import -q --format chromhmm {files}"


EVEN = "--weak-efficiency 0.95 --lacking none"
BROAD = ("H3K27me3", "H3K4me1", "H4K20me1")
SETS = {
    **{f"simulated-{world}-{seed}": partial(simulated, f"--world {world} --seed {seed}")
       for world in ("default", "harsh") for seed in (101, 102)},
    **{f"simulated-{world}-even": partial(simulated, f"--world {world} --seed 103 {EVEN}")
       for world in ("default", "harsh")},
    "cuttag": lambda: f"{cuttag()} | {trained(5)}",
    "cuttag-binarised": lambda: f"{cuttag()} | chromdom binarize -q | {trained(5)}",
    "rat-3-marks": lambda: f"{rat((1, 2, 3), BROAD)} | {trained(8)}",
    "rat-2-marks": lambda: f"{rat((2, 3, 4), ('H3K27me3', 'H3K4me3'))} | {trained(5)}",
    "rat-binarised": lambda: f"{rat((1, 2, 3), BROAD)} | chromdom binarize -q | {trained(6)}",
    "roadmap-es": lambda: roadmap("ESC"),
    "roadmap-brain": lambda: roadmap("Brain"),
}


def numbers(command, columns):
    """The columns of the stream that the command writes, with 0 for NA."""
    text = shell(f"{command} | chromdom view --no-header -c '{columns}'")
    return np.loadtxt(io.StringIO(text.replace("NA", "0")), ndmin=2)


def only(samples, stream):
    return f"chromdom select -q --where 'sample in ({','.join(samples)})' {stream}"


def samples_of(stream):
    return shell(f"chromdom view --no-header -c sample {stream} | uniq").split()


def groups_of(samples):
    """Names begin with the letter of their group."""
    return [[name for name in samples if name[0] == letter]
            for letter in sorted({name[0] for name in samples})]


def share_at(level, confidence, replicated):
    near = abs(confidence - level) <= 0.05
    return replicated[near].mean() if near.sum() >= 100 else np.nan


def brier(confidence, replicated):
    return np.mean(replicated * (1 - confidence) ** 2 + (1 - replicated) * confidence ** 2)


def calibration_error(confidence, replicated):
    classes = np.minimum(confidence * 20, 19).astype(int)
    return abs(np.bincount(classes, replicated - confidence)).sum() / len(classes)


def print_row(titles, choices, *more):
    """Each choice is an array of the share of unseen samples that agree, and the confidences."""
    replicated, confidence, *rivals = np.hstack(choices)
    each = [share_at(0.8, own[1], own[0]) for own in choices]
    cells = [replicated.mean(), confidence.mean(),
             *(share_at(level, confidence, replicated) for level in LEVELS),
             *np.nanpercentile(each, (0, 50, 100)), calibration_error(confidence, replicated)]
    print(*titles, len(choices), *(f"{cell:.3f}" for cell in cells),
          *(f"{brier(own, replicated):.4f}" for own in (confidence, *rivals)), *more,
          sep="\t", flush=True)


def print_titles(first, last):
    print(*first, "choices", "replicated", "confidence", *(f"at_{level}" for level in LEVELS),
          "least", "median", "most", "error", "brier", *last, sep="\t")


def scored(state, unseen, *confidences):
    known = np.sum([own > 0 for own in unseen], axis=0)
    agreeing = np.sum([own == state for own in unseen], axis=0)
    return np.array([agreeing / np.maximum(known, 1), *confidences])[:, (state > 0) & (known > 0)]


def scored_segments(state, unseen):
    size, confidence = numbers("chromdom segment -q consensus.crs", "size,confidence").T
    assert size.sum() == len(state)
    segment = np.repeat(np.arange(len(size)), size.astype(int))
    replicated, segment = scored(state, unseen, segment)
    bins, agreeing = (np.bincount(segment.astype(int), weights, len(size))
                      for weights in (None, replicated))
    return np.array([agreeing / np.maximum(bins, 1), confidence])[:, bins > 0]


def check_choice(stream, seen, unseen, calls):
    """The scores of the bins, and of the segments."""
    shell(f"{only(seen, stream)} | chromdom consensus -q -o consensus.crs")
    state, confidence, votes = numbers("cat consensus.crs", "state,confidence,agreeing").T
    shown = np.array([calls[name][:, 0] for name in seen])
    count = np.maximum((shown > 0).sum(axis=0), 1)
    agreement = np.mean([(a == b)[a * b > 0].mean() for a, b in combinations(shown, 2)])
    posterior = np.full(len(state), np.nan)
    if calls[seen[0]].shape[1] > 1:
        posterior = sum(calls[name][np.arange(len(state)), state.astype(int)] for name in seen)
    answers = [calls[name][:, 0] for name in unseen]
    rivals = np.full(len(state), agreement), votes / count, posterior / count
    return scored(state, answers, confidence, *rivals), scored_segments(state, answers)


def check_consensus(name):
    stream = f"{name}.crs"
    samples, has_model = samples_of(stream), not name.startswith("roadmap")
    decode = "chromdom decode -q --posteriors" if has_model else "cat"
    calls = {sample: numbers(f"{only([sample], stream)} | {decode}",
                             "state,posterior_*" if has_model else "state") for sample in samples}
    shell(f"chromdom select -q -c state {stream} -o states.crs")
    groups = groups_of(samples)
    for evidence, source in (("posteriors", stream), ("states", "states.crs"))[not has_model:]:
        for size in range(2, len(groups[0])):
            splits = [(seen, sorted(set(group) - set(seen)))
                      for group in groups for seen in combinations(group, size)]
            choices, segments = zip(*(check_choice(source, *split, calls) for split in splits))
            least = np.nanargmin([share_at(0.8, own[1], own[0]) for own in choices])
            replicated, confidence = np.hstack(segments)
            print_row((name, evidence, size), choices,
                      ",".join(sample.split("_chr")[0] for sample in splits[least][1]),
                      f"{share_at(0.8, confidence, replicated):.3f}")


def cpu_seconds(command):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    shell(command)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def found_nearby(state, other, reach):
    """The state where the other sample has it in SAGAconf's window, and elsewhere the other's."""
    padded = np.pad(other, reach)
    found = np.any([padded[i:i + len(state)] == state for i in range(2 * reach)], axis=0)
    return np.where(found, state, other)


def check_peer(name):
    """SAGAconf takes each bin's likeliest state, and cannot take a bin with none."""
    chromosome, start, end = shell(
        f"chromdom view --no-header -c chrom,start,end {name}.crs | sed -n 1p").split()
    shell(f"chromdom decode -q --method posterior --posteriors {name}.crs |"
          f"chromdom select -q --where chrom=={chromosome} -o likeliest.crs")
    samples, results = samples_of("likeliest.crs"), {}
    states = {sample: numbers(only([sample], "likeliest.crs"), "state")[:, 0] for sample in samples}
    kept = np.all([own > 0 for own in states.values()], axis=0)
    for sample in samples:
        titles, *lines = shell(f"{only([sample], 'likeliest.crs')} |"
                               "chromdom view -c 'chrom,start,end,posterior_*'").splitlines()
        titles = titles.replace("chrom", "chr").replace("posterior_", "posterior")
        Path(f"{sample}.bed").write_text("\n".join([titles, *np.array(lines)[kept], ""]))

    def note(method, event, answer):
        results.setdefault((method, event), []).append(
            (scored(states[base][kept], [answer], confidence), seconds))

    for group in groups_of(samples):
        for base, other, unseen in (np.roll(group, turn) for turn in range(3)):
            answer = states[unseen][kept]
            seconds = cpu_seconds(f"{only([base, other], 'likeliest.crs')} |"
                                  "chromdom consensus -q --per-sample -o own.crs")
            confidence = numbers(only([base], "own.crs"), "confidence")[kept, 0]
            note("chromdom", "same bin", answer)
            for method, options in SAGACONF.items():
                seconds = cpu_seconds(
                    f"sagaconf run {base}.bed {other}.bed . --mode rvalues {options} >&2")
                confidence = np.loadtxt("r_values.bed", skiprows=1, usecols=4)
                os.remove("r_values.bed")
                note(method, "same bin", answer)
                if not options:
                    reach = WINDOW // (int(end) - int(start))
                    note(method, "within 1 kb", found_nearby(states[base][kept], answer, reach))
    for titles, found in results.items():
        choices, times = zip(*found)
        print_row((name, *titles), choices, f"{np.median(times):.1f}")


def main():
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(SETS):
        sys.exit(f"{__doc__}\nThe data sets are {', '.join(SETS)}.")
    names = sys.argv[2:] or [name for name in SETS if DATA.exists() or "simulated" in name]
    Path(sys.argv[1]).mkdir(exist_ok=True)
    os.chdir(sys.argv[1])
    print_titles(("data", "evidence", "replicates"),
                 ("constant", "votes", "mean_posterior", "least_for", "segments_at_0.8"))
    for name in names:
        if not Path(f"{name}.crs").exists():
            shell(f"({SETS[name]()}) | chromdom cat -q - -o {name}.crs")
        check_consensus(name)
    if shutil.which("sagaconf"):
        print()
        print_titles(("data", "method", "event"), ("cpu_seconds",))
        for name in names:
            if not name.startswith("roadmap"):
                check_peer(name)


main()
