#!/usr/bin/python3
"""Hold the standard errors of `regress` against a jackknife of refits, on real genes.

Each refit is made by `train` on the genes less one part, starting from the whole fit so that the
states keep their numbers. A row gives the least, the median and the largest ratio of `se` to the
jackknife's error over all coefficients, and how many lie within 20%. The last column is the median
for the observed information. A jackknife is itself uncertain by about 13%, so only the same cut can
agree closely. Needs CHROMDOM_TEST_DATA.
"""

import argparse
import contextlib
import gzip
import itertools
import json
import tempfile

import numpy as np

from measures import DATA, rows, shell

HUMAN = ("human_3cells/genes.hg19.tsv.gz", "H3K4me3", "H3K27me3", "H3K9me3", "H2AZ")
MOUSE = ("mesc_7marks/genes.mm9.tsv.gz", "H3K4me1", "H3K4me2", "H3K4me3", "H3K9me3", "H4K20me3",
         "H3K27me3", "H3K36me3")
SETS = ("H1", "GM12878", "K562", "mouse")
SCALES = {"scores": "chromdom quantile-normalize -q -c 'x*'",
          "logs": "chromdom scale -q --log1p -c 'x*'"}


def prepare(name, scale):
    """Write genes.crs: the expressed genes, with log RPKM as y and the marks as x0, x1, ..."""
    path, *marks = MOUSE if name == "mouse" else HUMAN
    prefix, response = ("", "ESC_RPKM") if name == "mouse" else (f"{name}_", f"{name}_RPKM")
    with gzip.open(DATA / path, "rt") as file:
        header, *lines = (line.rstrip("\n").split("\t") for line in file)
    text = ["\t".join(["chrom", "tss", "y", *(f"x{j}" for j in range(len(marks)))])]
    for gene in (dict(zip(header, line)) for line in lines):
        if gene[response] != "NA" and float(gene[response]) > 0:
            text.append("\t".join([gene["chrom"], gene["tss"], str(np.log(float(gene[response]))),
                                   *(gene[prefix + mark] for mark in marks)]))
    shell(f"chromdom import -q | {SCALES[scale]} -o genes.crs", "\n".join(text) + "\n")


def coefficients(path):
    with open(path) as file:
        own = json.load(file)["emissions"][0]["parameters"]
    return np.column_stack([own["intercept"], np.array(own["coefficients"])[:, 0]]).ravel()


def jackknife(cut):
    """Return the errors of whole.json's coefficients. `cut` is a number, or 'chromosomes'."""
    header, *lines = shell("chromdom view genes.crs").splitlines()
    if cut == "chromosomes":
        part = np.unique([line.split("\t")[0] for line in lines], return_inverse=True)[1]
    else:
        part = np.arange(len(lines)) * int(cut) // len(lines)
    shell("chromdom import -q -o parts.crs",
          f"{header}\tpart\n" + "".join(f"{line}\t{p}\n" for line, p in zip(lines, part)))
    refits = []
    for left_out in np.unique(part):
        shell(f"chromdom select -q --where 'part!={left_out}' parts.crs | "
              "chromdom train -q --init whole.json --save part.json >/dev/null")
        refits.append(coefficients("part.json"))
    return np.sqrt((len(refits) - 1) * np.var(refits, axis=0))


def errors(kind):
    table = rows(f"chromdom regress -q --table coefficients --errors {kind} fitted.crs")
    return np.array([row["se"] for row in table])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    parser.add_argument("--scales", nargs="+", default=list(SCALES), choices=list(SCALES))
    parser.add_argument("--states", nargs="+", default=[2, 3], type=int)
    parser.add_argument("--distances", nargs="+", default=[0, 4000], type=int, help="0 for none")
    parser.add_argument("--cuts", nargs="+", default=["30"], help="numbers, or 'chromosomes'")
    parser.add_argument("--emission", default="regression:y~x*")
    options = parser.parse_args()
    print("set\tscale\tstates\tdistance\tcut\tleast\tmedian\tlargest\twithin\tof\tinformation")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, scale in itertools.product(options.sets, options.scales):
            prepare(name, scale)
            for states, distance in itertools.product(options.states, options.distances):
                shell(f"chromdom train -q -k {states} -e '{options.emission}' --save whole.json "
                      f"{f'--distance {distance}' if distance else ''} genes.crs -o fitted.crs")
                own, trusting = errors("stretches"), errors("information")
                for cut in options.cuts:
                    refitted = jackknife(cut)
                    ratio = own / refitted
                    print(name, scale, states, distance, cut,
                          *(f"{q:.3f}" for q in np.quantile(ratio, [0, 0.5, 1])),
                          np.sum(np.abs(ratio - 1) <= 0.2), len(ratio),
                          f"{np.median(trusting / refitted):.3f}", sep="\t", flush=True)


if __name__ == "__main__":
    main()
