"""chromdom alone, on sizes and shapes that it was not tuned for, to show any cliff."""
import sys
from pathlib import Path

from measure import (
    make,
    model,
    passes,
    print_machine,
    print_row,
    print_titles,
    shell,
    show,
    simulated,
    timed,
)

GENOME = 15 * 10**6
SHAPES = [(7, 3), (18, 6), (51, 41)]


def pass_time(source, stream, records, options="", prefix="", iterations=6):
    """By difference, so that a few iterations are enough."""
    short, long = (
        timed(prefix + passes(source, stream, count, options), repeats=1)
        for count in (1, 1 + iterations)
    )
    return (long.seconds - short.seconds) / iterations / records


def edited(name, stream, statement):
    """The stream after an awk statement on each record."""
    return make(
        f"{name}-{stream}",
        f"chromdom view {stream} | mawk -v OFS='\\t' 'NR > 1 {{ {statement} }} 1' | "
        "chromdom import -q -o {}",
    )


def with_missing(stream):
    return edited("missing", stream, 'for (i = 4; i <= NF; i++) if (rand() < 0.1) $i = "NA"')


def shapes():
    print_titles(
        "EM pass, a record",
        "plain",
        "AVX2",
        "a tenth missing",
        "distances",
        "one sequence",
        "sequences of 10",
    )
    for states, marks in SHAPES:
        records = 10**6 if states < 50 else 200000
        for family in ("gaussian", "poisson", "negbin", "bernoulli"):
            source, stream = simulated(family, states, marks, records)
            _, scattered = simulated(family, states, marks, records, layout="--spacing 4000")
            _, single = simulated(family, states, marks, records, sequences=1)
            _, short = simulated(family, states, marks, records, sequences=records // 10)
            iterations = 30 if states < 10 else 10
            print_row(
                f"{family}, {states} × {marks}",
                *(
                    show(pass_time(source, data, records, options, prefix, iterations))
                    for data, options, prefix in [
                        (stream, "", ""),
                        (stream, "", "CHROMDOM_SIMD=avx2 "),
                        (with_missing(stream), "", ""),
                        (scattered, "--distance 4000", ""),
                        (single, "", ""),
                        (short, "", ""),
                    ]
                ),
            )


def plugins():
    print_titles("EM pass, a record", *(f"{states} × {marks}" for states, marks in SHAPES))
    records = 200000
    for family, spec in [
        ("gaussian", "gaussian:m*:covariance=full"),
        ("gaussian", "gaussian-mixture"),
        ("negbin", "negbin:m*:zero-inflation=yes"),
        ("negbin", "negbin:m[1-9]*~m0"),
        ("gaussian", "regression:m0~m*"),
        ("bernoulli", "logistic:m0~m*"),
        ("counts", "beta-binomial:m0~m1"),
    ]:
        times = []
        for states, marks in SHAPES:
            _, stream = simulated(family.replace("counts", "poisson"), states, marks, records)
            if family == "counts":  # the second must cover the first
                stream = edited("covered", stream, "$5 += $4")
            shell(
                f"chromdom train -q -k {states} -e '{spec}' --tolerance 0 --max-iter 0 "
                f"--save start.json {stream} -o /dev/null 2>&1"
            )
            times.append(show(pass_time("start.json", stream, records, "2>/dev/null")))
        print_row(f"`{spec}`", *times)


FILTERS = [
    "view {data}",
    "view --format dense {decoded}",
    "import {text}",
    "select --where 'm0>2' {data}",
    "scale --log1p {data}",
    "scale --z {data}",
    "quantile-normalize {data}",
    "binarize {data}",
    "cat a={data} b={data}",
    "nb-normalize --reference {data} {data}",
    "cluster -k 7 {data}",
    "train -k 7 {data}",
    "decode {decoded}",
    "decode --method posterior {decoded}",
    "lrt -n 10 --fdr 0.1 {decoded}",
    "segment {decoded}",
    "permute --stat variance -n 100 {tested}",
    "describe {decoded}",
    "compare {decoded} {decoded}",
    "simulate {decoded}",
    "report {tested}",
]


def filters():
    sizes = [(1000, 1), (20000, 20), (10**6, 10**5), (GENOME, 20)]
    print_titles(
        "7 states, 6 counts",
        "1,000 records",
        "20,000",
        "1 million in 100,000 sequences",
        "15 million",
        "its MB",
    )
    inputs = []
    for records, sequences in sizes:
        source, data = simulated("negbin", 7, 6, records, sequences)
        decoded = make(f"decoded-{data}", f"chromdom decode --model {source} {data} -o {{}}")
        inputs.append(
            {
                "data": data,
                "decoded": decoded,
                "text": make(f"{data}.txt", f"chromdom view {data} -o {{}}"),
                "tested": make(
                    f"tested-{data}", f"chromdom lrt -q -n 10 --fdr 0.5 {decoded} -o {{}}"
                ),
            }
        )
    for command in FILTERS:
        costs = [
            timed(f"chromdom {command.format(**files)} -q 2>/dev/null | cat >/dev/null", repeats=1)
            for files in inputs
        ]
        print_row(
            f"`{command.split(' {')[0].split(' a=')[0]}`",
            *(show(cost.seconds) for cost in costs),
            round(costs[-1].megabytes),
        )


def pipes():
    print_titles("4 stages, 15 million records", "select", "cat", "MB")
    for family in ("negbin", "gaussian"):
        _, data = simulated(family, 7, 6, GENOME)
        plain = make(f"plain-{data}", f"chromdom select -q {data} | cat >{{}}")
        light, cats = (
            timed(f"<{plain} " + " | ".join([stage] * 4) + " >/dev/null")
            for stage in ("chromdom select -q -c 'm*'", "cat")
        )
        print_row(
            f"6 {family} columns", show(light.seconds), show(cats.seconds), round(light.megabytes)
        )


def memory():
    print_titles(
        "15 states, 10 marks", "bins", "options", "MB", "a pass, a record", "default training"
    )
    for family in ("bernoulli", "negbin"):
        source, stream = simulated(family, 15, 10, GENOME)
        whole = timed(f"chromdom train -q -k 15 {stream} | cat >/dev/null", repeats=1)
        print_row(
            family,
            "15 million",
            "",
            round(whole.megabytes),
            show(pass_time(source, stream, GENOME, iterations=4)),
            show(whole.seconds),
        )
        _, large = simulated(family, 15, 10, 10 * GENOME)
        short, long = (
            timed(passes(model(family, 15, 10), large, count, "--memory 1G"), repeats=1)
            for count in (0, 3)
        )
        print_row(
            family,
            "150 million",
            "`--memory 1G`",
            round(long.megabytes),
            show((long.seconds - short.seconds) / 3 / (10 * GENOME)),
            "",
        )


STUDY = [
    "qc {bins}",
    "train -k 15 {bins}",
    "decode {decoded}",
    "diff {decoded}",
    "diff {segments}",
    "consensus {decoded}",
]


def study():
    """The simulated study of 36 Mb, and the same repeated to the size of a genome."""
    simulator = Path(__file__).parent.parent / "quality/simulate_study.py"
    small = make(
        "study.crs",
        f"/usr/bin/python3 {simulator} study && (cd study && chromdom bin -q --sheet sheet.tsv "
        "--sizes genome.sizes --blacklist blacklist.bed -o ../{} 2>/dev/null)",
    )
    large = make(
        "genomes.crs",
        f"chromdom view --format design {small} -o design.tsv; chromdom view {small} -o study.tsv; "
        "{ head -1 study.tsv; for sample in {A,B}{1,2,3}; do grep ^$sample study.tsv >sample.tsv; "
        'for copy in {1..86}; do sed "s/chr/c$copy-/" sample.tsv; done; done; } | '
        "chromdom import -q --design design.tsv -o {}",
    )
    inputs = []
    for bins in small, large:
        decoded = make(
            f"decoded-{bins}", f"chromdom train -q -k 15 {bins} | chromdom decode -q -o {{}}"
        )
        segments = make(f"segments-{bins}", f"chromdom segment -q {decoded} -o {{}}")
        inputs.append({"bins": bins, "decoded": decoded, "segments": segments})
    print_titles("6 samples, 6 marks, 15 states", "36 Mb", "3.1 Gb", "its MB")
    for command in STUDY:
        costs = [
            timed(f"chromdom {command.format(**files)} -q | cat >/dev/null", repeats=1)
            for files in inputs
        ]
        title = f"`{command.split(' {')[0]}`" + " of segments" * ("segments" in command)
        print_row(title, *(show(cost.seconds) for cost in costs), round(costs[-1].megabytes))


PARTS = {part.__name__: part for part in (shapes, plugins, filters, pipes, memory, study)}

if __name__ == "__main__":
    print_machine()
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
