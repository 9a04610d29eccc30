# The quick part of the calibration table: a few seeds of simulators that break the models.
load helpers

export PYTHONDONTWRITEBYTECODE=1

before_test() {
    slow_test
    /usr/bin/python3 -c 'import numpy' || skip "numpy is not installed"
}

calibrate() {
    /usr/bin/python3 "$SOURCE/tests/studies/calibrate.py" "$@"
}

@test "no default misses its target by over three standard errors" {
    calibrate --quick
}

@test "a rate that is too high fails the study, and one on target does not" {
    cp "$SOURCE"/tests/studies/{calibrate,measures,simulators}.py .
    cat >trials_coins.py <<'END'
from measures import false_rate, trial

@trial(runs=4, worlds=["skew", "heavy tails"])
def coins(seed, world):
    yield false_rate("coins", 0.05), 5 if world == "skew" else 20, 100
END
    run -0 exits 1 /usr/bin/python3 calibrate.py
    [[ $output = *"| coins | false at 5% | 4 | 5.0 | **20.0†** |"* ]]
    /usr/bin/python3 calibrate.py --world skew
}
