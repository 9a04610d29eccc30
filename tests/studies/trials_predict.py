"""What a regression's curves are for: finding its states, and predicting.

predict prints no p-value or interval, and chooses nothing. So these trials ask whether BIC finds
the states that share one curve, and how often the curved model beats the cubic in predict's table.
"""

import numpy as np

from measures import power, right, rows, trial
from simulators import genes

CURVES = (lambda a, b: 0.4 * a ** 2 + 0.3 * a * b,
          lambda a, b: 2 * np.tanh(2 * a),
          lambda a, b: np.exp(0.6 * np.clip(a, -4, 4)) - np.abs(b))
TRAIN = "chromdom import -q | chromdom train -q --restarts 2 --tolerance 0.05"


def curved_genes(seed, world, states):
    """Genes whose states share a curve: a quadratic, a switch, or one that grows and has a kink."""
    made = genes(seed, world, 2000, states, marks=2, separation=0)
    z = (made.marks - made.marks.mean(0)) / made.marks.std(0)
    y = made.expression([0, 1.5][:states], [[1, 0], [0.3, 0.5]][:states], [1, 0.7][:states])
    return made.table(y=y + CURVES[seed % len(CURVES)](*z.T))


def count_right(seed, world, options):
    """Of a relation with no states, and one with two."""
    command = (f"{TRAIN} -k 1-3 --criterion bic -e 'regression:y~H3*:{options}' |"
               " chromdom view --format fits")
    return sum(max(rows(command, curved_genes(seed, world, states)),
                   key=lambda fit: (-fit["on_floor"], fit["bic"]))["states"] == states
               for states in (1, 2))


@trial(runs=18, quick=3, worlds=["own model"])
def curves(seed, world):
    yield right("BIC with `curves=yes`"), count_right(seed, world, "curves=yes"), 2


@trial(runs=18)
def flexible_residuals(seed, world):
    yield (right("BIC with `curves=yes:residuals=flexible`"),
           count_right(seed, world, "curves=yes:residuals=flexible"), 2)


@trial(runs=9)
def prediction(seed, world):
    """The curve is the switch, which is no cubic."""
    table = rows(f"{TRAIN} -k 2 -e 'regression:y~H3*' | chromdom predict --folds 5 --repeats 1",
                 curved_genes(3 * seed + 1, world, 2))
    r2 = {row["method"]: row["r2"] for row in table if row["state"] == "all"}
    yield power("`predict`, curved above cubic"), r2["curved"] > r2["cubic"], 1
