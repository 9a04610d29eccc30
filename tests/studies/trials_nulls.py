"""Trials of permute, describe and enrich.

In a null case, what is tested depends on the genes' states, or on their neighbours, but not on what
the test asks about. A false discovery rate is that among null cases and real effects together.
"""

from pathlib import Path

import numpy as np

from measures import coverage, false_rate, power, right, rows, shell, trial
from simulators import genes

LEVEL = 0.05
FOLDS = (1, 0.5, 2, 4)  # by which the real intervals and anchors prefer the states


def below(measure, tests, column="p"):
    """Count the tests that pass the level. One that gives no p-value is no case."""
    values = np.array([test[column] for test in tests])
    return measure, np.sum(values <= LEVEL), np.sum(~np.isnan(values))


def judged(name, tests, key, real="real"):
    """Yield the rows of a table that has both p and q. A real effect has `real` in its `key`."""
    nulls = [test for test in tests if real not in test[key]]
    yield below(false_rate(f"{name} p", LEVEL), nulls)
    yield below(power(f"{name} p"), [test for test in tests if real in test[key]])
    false, calls = (below(None, some, "q")[1] for some in (nulls, tests))
    yield false_rate(f"{name} q", LEVEL), false / max(calls, 1), 1
    yield below(power(f"{name} q"), [test for test in tests if real in test[key]], "q")


def latent(made, driver=None):
    """Draw noise that has all of the world's faults, copy number included."""
    return made.noise(driver) + made.dosage()


def store(made, marks=None, **columns):
    marks = np.empty((len(made), 0)) if marks is None else marks
    shell("chromdom import -q -o in.crs", made.table(marks, **columns))


def pick(made, shares):
    """Choose each gene with its chance in `shares`, in the world's clumps."""
    return (np.argsort(np.argsort(latent(made))) + 0.5) / len(made) > 1 - shares


def family(made, size):
    """Choose about `size` genes, in families of up to 20 neighbours."""
    chosen = np.zeros(len(made), bool)
    while chosen.sum() < size:
        chosen[made.rng.integers(len(made)):][:made.rng.integers(1, 21)] = True
    return chosen


def draw_sets(made, count, sizes, folds=1):
    """Draw sets that prefer the states by `folds`. Every other null set is made of families."""
    weights = np.asarray(folds * np.ones(made.state.max() + 1))[made.state]
    for i, size in enumerate(np.geomspace(*sizes, count)):
        clustered = i % 2 and made.world != "own model" and np.ptp(weights) == 0
        yield family(made, size) if clustered else pick(made, size * weights / weights.sum())


def names_of(chosen):
    return [f"g{i}" for i in np.flatnonzero(chosen)]


def write_terms(**kinds):
    Path("terms.gmt").write_text("".join(
        "\t".join([f"{kind}{i}", "simulated", *names_of(chosen)]) + "\n"
        for kind, sets in kinds.items() for i, chosen in enumerate(sets)))


# permute on domains

def with_domains(seed, world):
    """Return genes, the columns that lrt adds, and each gene's domain or else -1."""
    made = genes(seed, world, count=3000, states=3, stay=0.6, shares=(0.5, 0.3, 0.2))
    run = np.cumsum(np.r_[True, (np.diff(made.state) != 0) | (np.diff(made.chrom) != 0)])
    significant = np.bincount(run)[run] >= np.array([17, 11, 9])[made.state]
    others = dict.fromkeys(("size", "lambda", "p_chisq", "q_chisq", "score", "q"), 0 * run + 1)
    columns = dict(state=made.state + 1, domain=run, significant=significant.astype(int), **others)
    return made, columns, np.where(significant, run, -1)


@trial(runs=50, quick=1)
def permute_variance(seed, world):
    made, columns, domain = with_domains(seed, world)

    def expression(shared=0.0):
        own = np.where(domain < 0, latent(made), np.sqrt(1 - shared) * latent(made)
                       + np.sqrt(shared) * made.rng.normal(size=len(made))[domain])
        return np.array([0, 2, 4])[made.state] + np.array([0.7, 1, 1.4])[made.state] * own

    for i in range(10):
        columns.update({f"x_log{i}": expression(), f"x_raw{i}": np.exp(expression())})
    columns.update({f"x_real{i}": expression(0.3) for i in range(3)})
    store(made, **columns)
    tests = rows("chromdom permute -q -n 199 -c 'x_*' in.crs")
    for measure, kind in ((false_rate("`permute variance` p", LEVEL), "log"),
                          (power("`permute variance` p"), "real"),
                          (false_rate("`permute variance` p, raw scale", LEVEL), "raw")):
        yield below(measure, [test for test in tests if kind in test["name"]])


@trial(runs=50, quick=1)
def permute_kappa(seed, world):
    made, columns, domain = with_domains(seed, world)
    store(made, **columns)
    for real in (False,) * 8 + (True,):
        sets = [*draw_sets(made, 10, (20, 200))]
        for folds in ((1, 0.1, 0.1), (0.1, 1, 0.1), (0.01, 0.01, 1)):
            sets += draw_sets(made, 4, (50, 400), np.array(folds))
        own = [(domain == d) & pick(made, 0.7) for d in np.unique(domain)[1:] if real]
        write_terms(term=sets + own)
        tests = rows("chromdom permute -q -n 199 --stat kappa --terms terms.gmt in.crs")
        yield below(power("`permute kappa` p") if real else false_rate("`permute kappa` p", LEVEL),
                    tests)


# permute on regressions

SLOPES = [0.8, -0.5, 0.3, 0]


def regression(made, spreads=(1, 1)):
    return made.expression([1, 1], [SLOPES, SLOPES], spreads)


@trial(runs=50)
def permute_r2(seed, world):
    made = genes(seed, world, count=3000)
    real = [*draw_sets(made, 10, (30, 60))]
    fitted = made.marks @ SLOPES + 1
    y = fitted + (regression(made) - fitted) * np.where(np.any(real, axis=0), 0.5, 1)
    store(made, made.marks, y=y)
    write_terms(null=[*draw_sets(made, 15, (20, 150)), *draw_sets(made, 15, (20, 150), (1, 0.05))],
                real=real)
    tests = rows("chromdom permute -q --stat r2 -e 'regression:y~H3*' --terms terms.gmt in.crs")
    yield from judged("`permute r2`", tests, "name")


@trial(runs=50)
def permute_r2_on_a_curve(seed, world):
    """Expression levels off, and the sets prefer genes with much or little of the first mark."""
    made = genes(seed, world, count=3000)
    first = (made.marks[:, 0] - made.marks[:, 0].mean()) / made.marks[:, 0].std()
    store(made, made.marks, y=regression(made) + 2 * np.tanh(2 * first) - 0.8 * made.marks[:, 0])
    write_terms(null=[made.rng.random(len(made)) < 0.3 * (side * first > least)
                      for side in (-1, 1) for least in np.linspace(0, 1, 8)])
    tests = rows("chromdom permute -q --stat r2 -e 'regression:y~H3*' --terms terms.gmt in.crs")
    yield below(false_rate("`permute r2` p, one curved relation", LEVEL), tests)


@trial(runs=50, quick=1)
def permute_r2_difference_of_given_states(seed, world):
    """The marks vary twice as much in one state, which alone raises its R squared."""
    made = genes(seed, world, count=3000)
    made.marks += made.state[:, None] * (made.marks - made.marks[made.state == 1].mean(axis=0))
    store(made, made.marks, state=made.state + 1, y=regression(made),
          y_real=regression(made, (1, 1.5)))
    write_terms(set=draw_sets(made, 12, (100, 2500)))
    tests = rows("chromdom permute -q -n 399 --stat r2-difference -e 'regression:y,y_real~H3*' "
                 "--terms terms.gmt in.crs")
    yield from judged("`permute r2-difference`", tests, "name")


@trial(runs=50)
def permute_r2_difference_of_fitted_states(seed, world):
    made = genes(seed, world, count=2000, separation=0, stay=0.95)
    name = "`permute r2-difference` p, states fitted to the response"
    for measure, spreads in ((false_rate(name, LEVEL), (1, 1)), (power(name), (0.7, 1.4))):
        fitted = rows("chromdom import -q | chromdom train -q -k 2 -e 'regression:y~H3*' | "
                      "chromdom decode -q | tee in.crs | chromdom describe -q -c y",
                      made.table(y=regression(made, spreads)))
        if len(fitted) == 2:
            yield below(measure, rows("chromdom permute -q -n 79 --stat r2-difference in.crs"))


# describe

def with_rare_state(seed, world):
    return genes(seed, world, count=4000, states=3, stay=0.6, shares=(0.6, 0.38, 0.02))


@trial(runs=30, quick=1)
def describe_means(seed, world):
    """The columns are raw expression, or have a spread that depends on the state."""
    made = with_rare_state(seed, world)
    columns = {}
    for i in range(10):
        columns[f"raw{i}"] = np.exp(2 * made.noise() + made.dosage() / 2)
        columns[f"spread{i}"] = made.noise() * np.array([1, 1, 3])[made.state] + made.dosage()
    for i in range(6):
        columns[f"real{i}"] = latent(made) + 0.3 * made.state
    store(made, state=made.state + 1, **columns)
    tests = rows("chromdom describe -q -c 'raw*,spread*,real*' --table differences in.crs")
    yield from judged("`describe differences`", tests, "column")
    yield below(false_rate("`describe differences` p, raw scale and a rare state", LEVEL),
                [test for test in tests if "raw" in test["column"] and test["other_state"] == 3])


@trial(runs=30, quick=1)
def describe_correlations(seed, world):
    """The columns are raw scores, on another scale in each state."""
    made = with_rare_state(seed, world)
    common, extra = latent(made), made.noise() * np.array([0, 0.6, 1.2])[made.state]
    columns = {f"raw{i}": np.exp(0.6 * (common + made.noise())) * (1 + made.state)
               for i in range(8)}
    columns.update(real1=made.noise() + extra, real2=made.noise() + extra)
    store(made, state=made.state + 1, **columns)
    tests = rows("chromdom describe -q -c 'raw*,real*' --table correlation-differences in.crs")
    yield from judged("`describe correlation-differences`", tests, "column")


@trial(runs=15)
def describe_samples(seed, world):
    """Two samples of raw expression share most of each gene's level, and most of their states."""
    made = genes(seed, world, count=2000, states=2, stay=0.6, shares=(0.97, 0.03))
    levels = {f"null{i}": 1.5 * made.noise() + made.dosage() / 2 for i in range(15)}
    levels.update(real=latent(made))
    for sample in (0, 1):
        changed = made.draw_states(2, 0.6, (0.8, 0.2))
        state = np.where(changed, made.draw_states(2, 0.6, (0.97, 0.03)), made.state)
        columns = {name: np.exp(level + 0.5 * made.noise()) for name, level in levels.items()}
        columns["real"] = np.log(columns["real"]) + 0.3 * sample + state
        store(made, state=state + 1, **columns)
        Path("in.crs").rename(f"{sample}.crs")
    for by, name in (("", "pooled samples"), ("--by sample", "by sample")):
        tests = rows("chromdom cat -q a=0.crs b=1.crs | "
                     f"chromdom describe -q -c 'null*,real' {by} --table differences")
        name = f"`describe differences` p, {name}"
        yield below(false_rate(name, LEVEL), [test for test in tests if test["column"] != "real"])
        yield below(power(name), [test for test in tests if test["column"] == "real"])


@trial(runs=5)
def describe_families(seed, world):
    """Counts are Poisson, or have the world's noise at twice a Poisson's standard deviation."""
    made = genes(seed, world, count=1000)
    columns = {}
    for i, mean in enumerate((20, 40, 80, 160, 320)):
        columns[f"poisson{i}"] = made.rng.poisson(mean, len(made))
        columns[f"gaussian{i}"] = np.maximum(np.round(mean + 2 * np.sqrt(mean) * latent(made)), 0)
    store(made, **columns)
    fits = rows("chromdom describe -q -c 'poisson*,gaussian*' --table families in.crs")
    hits = sum(fit["better"] in fit["column"] for fit in fits)
    yield right("`describe families`"), hits, len(fits)


# enrich

@trial(runs=30)
def enrich_genes(seed, world):
    """The same test serves terms, sets and columns, and each is given its own sets."""
    made = genes(seed, world, count=4000, states=3, shares=(0.6, 0.3, 0.1))

    def draw(nulls, reals):
        return dict(null=[*draw_sets(made, nulls, (20, 400))],
                    real=[*draw_sets(made, reals, (60, 200), (1, 1, 3))])

    def named(kinds):
        return {f"{kind}{i}": chosen for kind in kinds for i, chosen in enumerate(kinds[kind])}

    write_terms(**draw(30, 15))
    lists = named(draw(6, 6))
    for name, chosen in lists.items():
        Path(f"{name}.txt").write_text("\n".join(names_of(chosen)) + "\n")
    store(made, state=made.state + 1, **{k: v.astype(int) for k, v in named(draw(6, 6)).items()})
    for name, options in (("--terms", "--terms terms.gmt"), ("-c", "-c 'null*,real*'"),
                          ("--set", " ".join(f"--set {name}.txt" for name in lists))):
        tests = rows(f"chromdom enrich -q {options} in.crs")
        yield from judged(f"`enrich {name}`",
                          [t for t in tests if "null" in t["term"] or t["group"] == 3], "term")


def with_bins(seed, world):
    """Store the genes' states as those of touching bins of 1,000 bases."""
    made = genes(seed, world, count=10000, states=4, stay=0.7, shares=(0.6, 0.25, 0.12, 0.03))
    made.tss = 1000 * (np.arange(len(made)) - np.searchsorted(made.chrom, made.chrom))
    shell("chromdom import -q -o in.crs", "chrom\tstart\tend\tstate\n" + "".join(
        f"chr{c + 1}\t{at}\t{at + 1000}\t{state + 1}\n"
        for c, at, state in zip(made.chrom.tolist(), made.tss.tolist(), made.state.tolist())))
    return made


def write_places(made, path, chosen, line):
    Path(path).write_text("".join(f"chr{made.chrom[i] + 1}\t{line(made.tss[i])}\n"
                                  for i in np.flatnonzero(chosen)))


def judged_folds(name, made, tests):
    true = np.array(FOLDS) / np.array(FOLDS)[made.state].mean()
    covered = [t["low"] <= (true[int(t["group"]) - 1] if t["kind"] == "real" else 1) <= t["high"]
               for t in tests]
    for kind, words in (("null", "no effect"), ("real", "an effect")):
        own = [hit for hit, test in zip(covered, tests) if test["kind"] == kind]
        yield coverage(f"{name} interval, {words}"), sum(own), len(own)
    yield from judged(name, tests, "kind")


@trial(runs=40, quick=1)
def enrich_bed(seed, world):
    made = with_bins(seed, world)
    Path("beds").mkdir()
    for kind, count, folds in (("null", 12, 1), ("real", 8, FOLDS)):
        for i, chosen in enumerate(draw_sets(made, count, (50, 1500), folds)):
            write_places(made, f"beds/{kind}{i}.bed", chosen, lambda at: f"{at + 100}\t{at + 800}")
    tests = rows("chromdom enrich -q --bed beds in.crs")
    yield from judged_folds("`enrich --bed`", made,
                            [dict(t, kind=t["annotation"][:4]) for t in tests])


@trial(runs=30)
def enrich_anchors(seed, world):
    """Anchors prefer the states that they lie in. Thirty bins away, the states are unrelated."""
    made = with_bins(seed, world)
    for chosen in draw_sets(made, 6, (50, 1500), FOLDS):
        write_places(made, "anchors.txt", chosen, lambda at: f"{at + 500}\t+")
        tests = rows("chromdom enrich -q --anchors anchors.txt --step 30000 --flank 30000 in.crs")
        yield from judged_folds("`enrich --anchors`", made,
                                [dict(t, kind="null" if t["offset"] else "real") for t in tests])
