"""Trials of the size factors of train and decode, and of nb-normalize.

Each sample has noise of its own, and each of its marks is multiplied by a depth between 1/4 and 4.
Its right states are those that the model gives it before that.
"""

import json

import numpy as np

import simulators
from measures import Measure, false_rate, power, shell, trial
from simulators import LOG_UNIT, MARKS, WORLDS, table

NEAR_ALL = 0.97
BIN_WORLDS = [world for world in WORLDS if world != "shared promoters"]


def kept(name):
    return Measure(name, "states kept", least=NEAR_ALL)


def study(seed, world, **options):
    """Return a sample, its states' means, and a depth for each mark."""
    made = simulators.genes(seed, world, states=3, **options)
    means = simulators.state_means(made.rng, 3, 4, 3.0)
    return made.replicate(means), means, 4 ** made.rng.uniform(-1, 1, 4)


def more_of_one_state(first, means):
    """Draw a sample in which 40% of the stretches of 20 genes have gone to the first state."""
    chosen = (first.rng.random(len(first) // 20 + 1) < 0.4)[np.arange(len(first)) // 20]
    return first.replicate(means, state=np.where(chosen, 0, first.state))


def store(name, text):
    shell(f"chromdom import -o {name}.crs", text)


def states(command):
    """Return the states that a pipe writes, or None if it stops over a sample's scale."""
    try:
        return np.array(shell(f"{command} | chromdom view --no-header -c state").split())
    except RuntimeError as error:
        if "depth cannot be told" in str(error):
            return None
        raise


def decoded(name, options=""):
    return states(f"chromdom decode --model model.json {options} {name}.crs")


def outcome(name, found, right):
    yield false_rate("size factors: stops", 0.01), found is None, 1
    if found is not None:
        yield kept(name), np.sum(found == right), len(right)


def under_a_model(seed, world, name, changed):
    first, means, depths = study(seed, world)
    sample = more_of_one_state(first, means) if changed else first.replicate(means)
    store("first", first.table(first.scores()))
    store("plain", sample.table(sample.scores()))
    store("deep", sample.table(sample.scores() * depths))
    before = states("chromdom train -k 3 --save model.json first.crs | chromdom decode")
    if name == "`nb-normalize`":
        shell("chromdom nb-normalize --reference first.crs deep.crs -o deep.crs")
    right, found = decoded("plain", "--depth none"), decoded("deep")
    name += ": more of one state" if changed else ": depth alone"
    yield from outcome(name, found, right)
    if changed and found is not None:
        still = (found != before)[(sample.state != first.state) & (right != before)]
        yield power(name), still.sum(), len(still)


@trial(runs=15, quick=1)
def depth_alone(seed, world):
    return under_a_model(seed, world, "`decode --model`", changed=False)


@trial(runs=15)
def depth_and_changes(seed, world):
    return under_a_model(seed, world, "`decode --model`", changed=True)


@trial(runs=8)
def after_nb_normalize(seed, world):
    for changed in (False, True):
        yield from under_a_model(seed, world, "`nb-normalize`", changed)


@trial(runs=30)
def genes_in_one_fit(seed, world):
    first, means, depths = study(seed, world, count=3000)
    second = more_of_one_state(first, means)
    store("first", first.table(first.scores()))
    store("plain", second.table(second.scores()))
    store("deep", second.table(second.scores() * depths))
    fit = "chromdom cat first.crs {}.crs | chromdom train -k 3 {} | chromdom decode"
    right, found = states(fit.format("plain", "--depth none")), states(fit.format("deep", ""))
    if found is not None:  # The order of the states follows the marks' scales.
        found = np.array([max(set(right), key=list(right[found == k]).count)
                          for k in "123"])[found.astype(int) - 1]
    yield from outcome("`train` on two samples: more of one state", found, right)


@trial(runs=10)
def replicates_are_left_alone(seed, world):
    first, means, _ = study(seed, world, count=3000)
    store("first", first.table(first.scores()))
    for name in "abcde":
        store(name, first.table(first.replicate(means).scores()))
    header = json.loads(shell("chromdom train -k 1 -o model.crs first.crs && chromdom cat ?.crs | "
                              "chromdom decode --model model.crs | chromdom view --format header"))
    factors = [column.get("attributes", {}).get("size_factor", []) for column in header["columns"]]
    yield false_rate("size factors: not 1", 0.01), sum(f != 1 for f in sum(factors, [])), 5 * 4


@trial(runs=10)
def a_lost_mark(seed, world):
    """The change is seen if the filter stops, or nine in ten of the genes that had it change."""
    made = simulators.genes(seed, world, 3000, states=3)
    means = np.log([[1, 1, 1, 1], [8, 1, 1, 3], [1, made.rng.uniform(4, 16), 1, 1]]) / LOG_UNIT
    first, lost = made.replicate(means), made.replicate(means * [1, 0, 1, 1])
    store("first", first.table(first.scores()))
    store("plain", lost.table(lost.scores()))
    store("deep", lost.table(lost.scores() * 4 ** made.rng.uniform(-1, 1, 4)))
    before = states("chromdom train -k 3 --save model.json first.crs | chromdom decode")
    changed = (made.state == 2) & (decoded("plain", "--depth none") != before)
    found = decoded("deep")
    seen = found is None or np.mean((found != before)[changed]) > 0.9
    yield power("`decode --model`: a lost mark shows, or stops it"), seen, 1


@trial(runs=10, worlds=BIN_WORLDS)
def counts_in_bins(seed, world):
    made = simulators.genes(seed, world, 10000, 3, stay=0.95, shares=(0.8, 0.1, 0.1))
    means = np.log([[1, 1, 1, 1], [12, 1, 1, 3], [1, 5, 1, 1]]) / LOG_UNIT
    first, second = (made.rng.poisson(made.replicate(means).scores() / 50) for _ in range(2))
    deep = second * made.rng.integers(2, 5, 4)
    for name, counts in (("first", first), ("plain", second), ("deep", deep)):
        store(name, table({**made.bins(), **dict(zip(MARKS, counts.T))}))
    shell("chromdom train -k 3 -e poisson --save model.json first.crs -o /dev/null")
    yield from outcome("`decode --model`: depth alone, Poisson bins", decoded("deep"),
                       decoded("plain", "--depth none"))
