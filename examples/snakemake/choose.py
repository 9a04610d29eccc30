#!/usr/bin/env python3
"""Choose the best of several fitted models, and tabulate them all.

Each number of states is represented by its likeliest start. Among those, the largest held-out
log-likelihood wins or, with no scores, the largest BIC. As in `chromdom train`, a fit that rests on
a variance floor loses to one that does not. A tie goes to the earlier file.
"""

import argparse
import json
from pathlib import Path
from typing import Any

COLUMNS = ("file", "states", "parameters", "log_likelihood", "bic", "held_out", "iterations",
           "converged", "on_floor", "chosen")
Fit = dict[str, Any]


def read_fit(path: Path, score: Path | None) -> Fit:
    fit: Fit = json.loads(path.read_text())["fits"][0]
    if score:
        fit["held_out"] = json.loads(score.read_text())["log_likelihood"]
    return fit


def best(fits: dict[Path, Fit], measure: str) -> Path:
    return max(fits, key=lambda path: (not fits[path]["on_floor"], fits[path][measure]))


def write_whole(path: Path, text: str) -> None:
    partial = path.with_name(path.name + ".partial")
    partial.write_text(text)
    partial.replace(path)


def tabulate(fits: dict[Path, Fit], chosen: Path) -> str:
    rows = [fit | {"file": path.name, "chosen": path == chosen} for path, fit in fits.items()]
    cells = [[str(row.get(column, "NA")) for column in COLUMNS] for row in rows]
    return "".join("\t".join(line) + "\n" for line in [list(COLUMNS), *cells])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=Path, nargs="+", required=True, help="models from train")
    parser.add_argument("--scores", type=Path, nargs="*",
                        help="the same models, in the same order, scored on held-out records")
    parser.add_argument("--model", type=Path, required=True, help="where to write the best")
    parser.add_argument("--table", type=Path, required=True, help="where to write the table")
    options = parser.parse_args()

    scores = options.scores or [None] * len(options.fits)
    fits = {path: read_fit(path, score) for path, score in zip(options.fits, scores, strict=True)}
    finalists = {}
    for states in sorted({fit["states"] for fit in fits.values()}):
        starts = {path: fit for path, fit in fits.items() if fit["states"] == states}
        likeliest = best(starts, "log_likelihood")
        finalists[likeliest] = fits[likeliest]
    chosen = best(finalists, "held_out" if options.scores else "bic")

    # The report draws its curve from the model's list of fits.
    model = json.loads(chosen.read_text()) | {"fits": list(finalists.values())}
    write_whole(options.table, tabulate(fits, chosen))
    write_whole(options.model, json.dumps(model, indent=2) + "\n")


if __name__ == "__main__":
    main()
