"""Timing of whole commands, and the simulated inputs that the benchmarks share."""
import json
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

# Any stage of any command that fails ends the benchmark, so that no crash is timed.
BASH = ["bash", "-e", "-o", "pipefail", "-c"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process
    output: str = ""


def shell(command):
    return subprocess.run([*BASH, command], check=True, text=True, stdout=subprocess.PIPE).stdout


def timed(command, repeats=3, before="true"):
    """The median of several runs."""
    costs = []
    for _ in range(repeats):
        shell(before)
        start = time.perf_counter()
        output = subprocess.run(
            ["/usr/bin/time", "-f", "%M", "-o", "peak", *BASH, command],
            check=True,
            text=True,
            stdout=subprocess.PIPE,
        ).stdout
        seconds = time.perf_counter() - start
        costs.append(Cost(seconds, int(Path("peak").read_text()) / 1024, output))
    return sorted(costs)[len(costs) // 2]


def make(path, command):
    """Runs the command, with {} for the path, unless an earlier run has made the file."""
    if not Path(path).exists():
        shell(command.replace("{}", f"new.{path}") + f" && mv new.{path} {path}")
    return path


def emission(family, states, marks, random):
    shape = (states, marks)
    columns = [f"m{i}" for i in range(marks)]
    rates = np.exp(random.normal(1, 1, shape))
    if family == "regression":
        return {
            "plugin": family,
            "columns": ["y"],
            "predictors": columns,
            "parameters": {
                "intercept": random.normal(0, 1, (states, 1)).tolist(),
                "coefficients": random.normal(0, 0.2, (states, 1, marks)).tolist(),
                "variance": random.uniform(1, 3, (states, 1)).tolist(),
            },
        }
    parameters = {
        "gaussian": {"mean": random.normal(0, 1, shape), "variance": random.uniform(0.5, 2, shape)},
        "poisson": {"rate": rates},
        "negbin": {"mean": rates, "dispersion": random.uniform(0.1, 0.5, shape)},
        "bernoulli": {"probability": random.beta(0.2, 0.8, shape).clip(0.002, 0.95)},
    }[family]
    return {
        "plugin": family,
        "columns": columns,
        "parameters": {name: values.tolist() for name, values in parameters.items()},
    }


def model(family, states, marks):
    """A seeded model file whose states last about ten records."""
    random = np.random.default_rng([states, marks])
    transition = 0.1 * random.dirichlet(np.ones(states), states) + 0.9 * np.eye(states)
    path = f"{family}-{states}x{marks}.json"
    Path(path).write_text(
        json.dumps(
            {
                "format": 1,
                "states": states,
                "initial": [1 / states] * states,
                "transition": transition.tolist(),
                "emissions": [emission(family, states, marks, random)],
            }
        )
    )
    return path


def simulated(family, states, marks, records, sequences=20, layout="--width 200"):
    """A model file, and a stream drawn from it."""
    source = model(family, states, marks)
    name = f"{family}-{states}x{marks}-{records}-{sequences}{layout.replace(' ', '')}.crs"
    return source, make(
        name,
        f"chromdom simulate -q --model {source} -n {records} --sequences "
        f"{sequences} {layout} | chromdom select -q --drop true_state -o {{}}",
    )


def passes(source, stream, iterations, options=""):
    """The command for so many plain EM iterations; with the scoring, one pass more."""
    return (
        f"chromdom train -q --init {source} --tolerance 0 --max-iter {iterations} {options} "
        f"--save fitted.json {stream} | cat >/dev/null"
    )


def fitted_likelihood():
    return json.loads(Path("fitted.json").read_text())["log_likelihood"]


def print_row(*cells):
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def print_titles(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def show(seconds):
    for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)):
        if seconds * scale >= 1 or unit == "ns":
            return f"{seconds * scale:.3g} {unit}"


def print_machine():
    names = [
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    ]
    print(
        shell("chromdom --version").strip(),
        "on",
        shell("nproc").strip(),
        "cores of",
        names[0].split(": ")[1] if names else "an unnamed processor",
    )
