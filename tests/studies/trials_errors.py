"""The intervals and p-values of `regress`, in every table that has any."""

import numpy as np

import simulators
from measures import coverage, false_rate, power, rows, shell, trial
from simulators import MARKS

# Two states that overlap, as real ones do. The first mark, which the unequal variance follows, has
# one slope in both. The third has a faint effect in the second state, and the fourth has none.
INTERCEPTS, SPREADS = (0.0, 1.2), (0.8, 0.6)
SLOPES = np.array([[0.6, 0.9, 0, 0], [0.6, 0.4, 0.1, 0]])
TRUTH = np.column_stack([INTERCEPTS, SLOPES])
FAINT = MARKS[2]
LINEAR = "-e 'regression:y~H3*'"
GENES = 3000


def expressed(seed, world, count=GENES, separation=0):
    genes = simulators.genes(seed, world, count, marks=SLOPES.shape[1], separation=separation)
    return genes, genes.expression(INTERCEPTS, SLOPES, SPREADS)


def fit(genes, y, model=LINEAR):
    """Write fitted.crs. Its column `spare` follows the genome, and affects nothing."""
    shell(f"chromdom import -q | chromdom train -q -k 2 {model} | chromdom decode -o fitted.crs",
          genes.table(y=y, spare=genes.noise() + genes.dosage()))


def regress(options):
    return rows(f"chromdom regress -q {options} fitted.crs")


def covered(name, table):
    """A row that has no interval does not cover."""
    return (coverage(name), sum(row["lower"] <= row["true"] <= row["upper"] for row in table),
            len(table))


def called(measure, table):
    return measure, sum(row["p"] <= 0.05 for row in table), len(table)


def in_order(table, truth):
    """Return the truth with its states in the order of the table's."""
    fitted = np.reshape([row["estimate"] for row in table], truth.shape)
    return min(truth, truth[::-1], key=lambda order: np.sum((order - fitted) ** 2))


def both_tables(truth, options=""):
    """Return the rows of the coefficients and of their differences, each with its true value."""
    own = regress(f"--table coefficients {options}")
    truth = in_order(own, truth)
    differences = regress(f"--table differences {options}")
    return ([dict(row, true=t) for row, t in zip(own, truth.ravel())],
            [dict(row, true=t) for row, t in zip(differences, truth[0] - truth[1])])


def slopes(table):
    return [row for row in table if row["term"] != "(intercept)"]


def null(table):
    return [row for row in slopes(table) if row["true"] == 0]


def effects(table, term=None):
    return [row for row in slopes(table) if row["true"] != 0 and term in (None, row["term"])]


def in_brief(name, truth, options="", faint=None):
    table = sum(both_tables(truth, options), [])
    yield covered(name, table)
    yield called(false_rate(name, 0.05), null(table))
    yield called(power(name), effects(table, faint))


@trial(runs=100, quick=1)
def terms(seed, world):
    fit(*expressed(seed, world))
    coefficients, differences = both_tables(TRUTH)
    both = coefficients + differences
    yield covered("`regress`, intercepts", [row for row in both if row not in slopes(both)])
    for name, table in (("`regress`, slopes", coefficients),
                        ("`regress`, differences of slopes", differences)):
        yield covered(name, slopes(table))
        yield called(false_rate(name, 0.05), null(table))
        yield called(power(name), effects(table, FAINT))
    for family in (*np.array_split(coefficients, 2), differences):
        least = min(row["p_bonferroni"] for row in null(family))
        yield false_rate("`regress`, p_bonferroni", 0.05), least <= 0.05, 1


@trial(runs=15)
def columns(seed, world):
    """No state needs the last two marks here, and neither does one regression on all genes."""
    genes = simulators.genes(seed, world, GENES, marks=SLOPES.shape[1], separation=0)
    fit(genes, genes.expression(INTERCEPTS, SLOPES * [1, 1, 0, 0], SPREADS))
    measure = false_rate("`regress --drop` and `--add`", 0.05)
    yield called(measure, regress(f"--drop {MARKS[2]},{MARKS[3]}") + regress("--add spare"))
    fit(genes, genes.expression(INTERCEPTS, SLOPES, SPREADS))
    table = regress(f"--drop {MARKS[2]},{MARKS[3]}")
    yield power(measure.name), min(row["p"] for row in table[:2]) <= 0.05, 1


@trial(runs=20)
def one_curve(seed, world):
    """Expression levels off at both ends, and there are no states."""
    genes = simulators.genes(seed, world, GENES, marks=SLOPES.shape[1], separation=0)
    level = genes.marks @ [1, 0.5, 0, 0]
    fit(genes, 2 * np.tanh(level) + 0.3 * genes.marks[:, 2] ** 2 + genes.noise(genes.marks[:, 0]))
    yield called(false_rate("`regress`, differences of slopes under one curve", 0.05),
                 slopes(regress("--table differences")))


@trial(runs=25)
def joint_model(seed, world):
    fit(*expressed(seed, world, separation=3), f"{LINEAR} -e 'gaussian:H3*'")
    yield from in_brief("`regress`, with a Gaussian of the marks", TRUTH, faint=FAINT)


@trial(runs=40)
def few_genes(seed, world):
    fit(*expressed(seed, world, count=400))
    yield from in_brief("`regress`, 400 genes", TRUTH)


@trial(runs=40)
def logistic(seed, world):
    """The ranks of the noise keep its dependence, and leave the log-odds true."""
    genes, _ = expressed(seed, world)
    truth = TRUTH * 2 - [[1], [0]] * np.eye(1, TRUTH.shape[1])
    odds = np.exp(truth[genes.state, 0] + np.sum(truth[genes.state, 1:] * genes.marks, axis=1))
    ranks = (genes.noise().argsort().argsort() + 0.5) / len(genes)
    y = (ranks < odds / (1 + odds)).astype(int)
    shell("chromdom import -q | chromdom train -q -k 2 -e 'logistic:y~H3*' -e gaussian:z "
          "-o fitted.crs", genes.table(y=y, z=2 * genes.state + genes.noise()))
    yield from in_brief("`regress`, logistic", truth)


@trial(runs=60)
def given_states(seed, world):
    genes, y = expressed(seed, world)
    shell("chromdom import -q -o fitted.crs", genes.table(y=y, state=genes.state + 1))
    yield from in_brief("`regress --emission`", TRUTH, LINEAR, FAINT)
