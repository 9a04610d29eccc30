"""Usage: curves_reference.py MODEL TABLE

A plain second account of a regression with curves or flexible residuals, for one response and at
most five predictors, on an ordinary chain. It prints the stored model's log-likelihood, the largest
slope of that and the log prior along any coefficient, and how far the curve is from having no
linear part. With --draws, the table holds simulated records, and it prints the first three moments
of their standardised residuals, each less what the model says.
"""

import itertools
import json
import sys

import numpy as np

CONTRASTS = np.array([[-3, -1, 1, 3], [2, -2, -2, 2], [-1, 3, -3, 1]]) / 4
NORMAL = np.array([[-2.2924, 0, 0, -2.2924], [-2.3344, -0.742, 0.742, 2.3344], [0, 0, 0, 0]])

model = json.load(open(sys.argv[1]))
emission = model["emissions"][0]
stored = {name: np.array(values, dtype=float) for name, values in emission["parameters"].items()}
table = np.genfromtxt(sys.argv[2], names=True, dtype=None, encoding=None, delimiter="\t")
y = table[emission["columns"][0]].astype(float)
x = np.column_stack([table[name] for name in emission["predictors"]]).astype(float)
linear = np.column_stack([np.ones(len(y)), x])

centre, scale, low, high = stored["basis"]
z = (np.clip(x, low, high) - centre) / scale
middles = np.arange(-2, 3)
rises = np.clip(z[:, :, None] / 0.7 - middles, -1, 1)
steps = (3 * rises - rises ** 3) / 2 + np.sign(middles)


def products(degree):
    choices = itertools.combinations_with_replacement(range(x.shape[1]), degree)
    return [z[:, c].prod(1) for c in sorted(c[::-1] for c in choices) if len(set(c)) > 1]


terms = np.column_stack([linear, z ** 2, z ** 3, (x - np.clip(x, low, high)) / scale, *products(2),
                         steps.reshape(len(y), -1), *products(3)])
curved = terms.shape[1] - linear.shape[1]


def mixture(numbers):
    log_weight, mean, log_deviation = NORMAL + numbers.reshape(3, 3) @ CONTRASTS
    weight = np.exp(log_weight) / np.exp(log_weight).sum()
    mean, variance = mean - weight @ mean, np.exp(2 * log_deviation)
    shrink = (1 - 0.1 ** 2) / (weight @ (mean ** 2 + variance))
    return weight, mean * np.sqrt(shrink), variance * shrink + 0.1 ** 2


def state_of(p, k):
    """Each record's linear predictor and standard deviation, and the residuals' mixture."""
    t = p["intercept"][k, 0] + x @ p["coefficients"][k, 0] + terms @ p["curves"][0]
    if "residuals" not in p:
        return t, np.sqrt(p["variance"][k, 0]) if "variance" in p else 1, np.eye(3)[[0, 1, 0], :1]
    h = np.column_stack([z, z ** 2]) @ p["residuals"][k, 0, :-9]
    variance = p["variance"][k, 0] * np.exp(h / np.sqrt(1 + (h / 6) ** 2))
    return t, np.sqrt(variance), mixture(p["residuals"][k, 0, -9:])


def density(p, k):
    t, deviation, (weight, mean, variance) = state_of(p, k)
    if "variance" not in p:
        return 1 / (1 + np.exp(np.where(y == 1, -t, t)))
    squares = (((y - t) / deviation)[:, None] - mean) ** 2 / variance
    return np.exp(-squares / 2) @ (weight / np.sqrt(2 * np.pi * variance)) / deviation


def log_likelihood(p):
    """By the forward recursion, for all chromosomes at once. They are equally long."""
    chromosomes = len(set(table["chrom"]))
    densities = np.column_stack([density(p, k) for k in range(model["states"])])
    prior, total = np.array(model["initial"]), 0
    for emitted in densities.reshape(chromosomes, -1, model["states"]).swapaxes(0, 1):
        joint = prior * emitted
        total += np.log(joint.sum(1)).sum()
        prior = joint / joint.sum(1)[:, None] @ model["transition"]
    return total


def log_prior(p):
    squares = curved * np.sum(p["curves"][0, -curved:] ** 2) / (y.var() if "variance" in p else 1)
    if "residuals" in p:
        slopes, shapes = p["residuals"][:, 0, :-9], p["residuals"][:, 0, -9:]
        squares += 10 * np.sum(slopes ** 2) + 4 * np.sum(shapes ** 2)
        squares += 25 * np.sum((shapes - shapes.mean(0)) ** 2)
    return -squares / 2


def slope(name, index):
    heights = []
    for step in (1e-5, -1e-5):
        moved = {**stored, name: stored[name].copy()}
        moved[name][index] += step
        heights.append(log_likelihood(moved) + log_prior(moved))
    return abs(heights[0] - heights[1]) / 2e-5


if "--draws" in sys.argv:
    for k in range(model["states"]):
        t, deviation, (weight, mean, variance) = state_of(stored, k)
        residuals = ((y - t) / deviation)[table["true_state"] == k + 1]
        print(residuals.mean(), np.mean(residuals ** 2) - 1,
              np.mean(residuals ** 3) - weight @ (mean ** 3 + 3 * mean * variance))
else:
    free = {"intercept", "coefficients", "curves", "variance", "residuals"} & set(stored)
    steepest = max(slope(name, i) for name in free for i in np.ndindex(stored[name].shape))
    leftover = np.linalg.lstsq(linear, terms @ stored["curves"][0], rcond=None)[0]
    print(log_likelihood(stored), steepest, abs(leftover).max())
