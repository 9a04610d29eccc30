"""The number of states that `train -k A-B` finds, and of clusters that `cluster` does.

A run has 1 to 4 states in turn, and is right only if that number is chosen: "none found" is wrong.
Only `marks` and `whole_regression` fit to the end, and so can meet a larger model that fits worse.
"""

import numpy as np

from measures import right, rows, trial
from simulators import WORLDS, genes, state_means

TRAIN = "chromdom import -q | chromdom train -q -k 1-5 {} | chromdom view --format fits"
FORMS = {"logs": lambda made: made.marks,
         "raw scores": lambda made: made.scores(),
         "counts": lambda made: made.rng.poisson(made.scores() / 10)}
# Each differs in one way from 6,000 genes with 4 marks, in equally common states that lie 3
# standard deviations apart and are kept with a chance of 0.85.
VARIANTS = ({"count": 1500}, {"count": 20000}, {"separation": 2}, {"separation": 5}, {"stay": 0.7},
            {"stay": 0.95}, {"marks": 3}, {"marks": 6}, {"rarest": 0.1})
REGRESSION = "-e 'regression:rpkm~H3*'"


def true_states(seed):
    return 1 + seed % 4


def is_chosen(states, command, table, column="states"):
    return [row[column] for row in rows(command, table) if row["chosen"]] == [states]


def is_counted(states, options, table):
    """The count needs no good fits, so they are cut short, and the model passed on is judged."""
    fits = rows(TRAIN.format(f"{options} --restarts 1 --max-iter 10"), table)
    passed_on = [fit["states"] for fit in fits if fit["chosen"] or "none" in str(fit["note"])]
    return passed_on == [states]


def marks_table(seed, world, rarest=None, **options):
    """Return the name of the marks' form, and the table. Twelve seeds have every pairing."""
    states, form = true_states(seed), list(FORMS)[seed % 3]
    if rarest and states > 1:
        options["shares"] = [rarest] + [(1 - rarest) / (states - 1)] * (states - 1)
    made = genes(seed, world, states=states, **options)
    return form, made.table(FORMS[form](made))


@trial(runs=36)
def marks(seed, world):
    form, table = marks_table(seed, world)
    yield (right(f"`train -k`, marks as {form}"),
           is_chosen(true_states(seed), TRAIN.format(""), table), 1)


@trial(runs=4 * len(VARIANTS))
def other_marks(seed, world):
    _, table = marks_table(seed, world, **VARIANTS[(seed + seed // 3) % len(VARIANTS)])
    yield (right("`train -k`, marks at other sizes, separations, stickiness and shares"),
           is_counted(true_states(seed), "", table), 1)


def regression_table(made, states, curved=False):
    """States differ in their intercepts by 1.5, in their slopes by 0.8, and in their spreads."""
    made.marks -= made.marks.mean(axis=0)
    slopes = [1, -0.5, 0.5, 0] + state_means(made.rng, states, 4, 0.8)
    spreads = made.rng.uniform(0.7, 1.3, states)
    if curved:
        made.state[:] = 0
    rpkm = made.expression(1.5 * np.arange(states), slopes, spreads)
    first, second = made.marks.T[:2]
    return made.table(rpkm=rpkm + curved * (2 * np.tanh(1.5 * first) + 0.3 * second ** 2))


@trial(runs=36)
def regression(seed, world):
    """The marks ignore the states in four runs, and follow them in the next four."""
    states = true_states(seed)
    made = genes(seed, world, states=states, separation=3.0 * (seed // 4 % 2))
    yield (right("`train -k`, regressions"),
           is_counted(states, REGRESSION, regression_table(made, states)), 1)


@trial(runs=4)
def whole_regression(seed, world):
    states = true_states(seed + WORLDS.index(world))
    table = regression_table(genes(seed, world, states=states, separation=1.5), states)
    yield right("`train -k`, regressions"), is_chosen(states, TRAIN.format(REGRESSION), table), 1


@trial(runs=36)
def curve(seed, world):
    """The marks have 1 to 4 states, and the response is one curve in them."""
    made = genes(seed, world, states=true_states(seed))
    yield (right("`train -k`, one curved regression"),
           is_counted(1, REGRESSION, regression_table(made, 1, curved=True)), 1)


@trial(runs=36)
def clusters(seed, world):
    """The default rule takes nothing from the reference sets, so two of them do."""
    _, table = marks_table(seed, world)
    command = "chromdom import -q | chromdom cluster -q -k 1-5 -n 2 --restarts 1"
    yield right("`cluster -k`"), is_chosen(true_states(seed), command, table, "k"), 1


@trial(runs=0, quick=1)
def one_of_each(seed, world):
    """For the quick study: a number of states and a form of marks for each world."""
    seed += WORLDS.index(world)
    _, table = marks_table(seed, world, count=3000)
    yield right("`train -k`, marks"), is_counted(true_states(seed), "", table), 1
