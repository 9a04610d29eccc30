"""Times hmmlearn in memory: peer_hmmlearn.py fit|decode MODEL TABLE [ITERATIONS].

The table has the sequence first, then the model's columns. Prints the seconds, then the
log-likelihood of the fitted model; decoding writes its states to peer.states.
"""
import json
import sys
import time

import numpy as np
from hmmlearn import hmm

task, model_path, table_path = sys.argv[1:4]
with open(model_path) as file:
    model = json.load(file)
parameters = model["emissions"][0]["parameters"]
names = np.loadtxt(table_path, dtype=str, usecols=0)
lengths = np.diff(np.flatnonzero(np.r_[True, names[1:] != names[:-1], True]))
values = np.loadtxt(table_path, usecols=range(1, 1 + len(model["emissions"][0]["columns"])))

common = dict(
    n_components=model["states"],
    init_params="",
    tol=-np.inf,
    implementation="scaling",
    n_iter=int(sys.argv[4]) if task == "fit" else 1,
)
if "rate" in parameters:
    peer = hmm.PoissonHMM(**common)
    peer.lambdas_ = np.array(parameters["rate"])
    values = values.astype(int)
else:
    peer = hmm.GaussianHMM(covars_prior=0, **common)
    peer.means_ = np.array(parameters["mean"])
    peer.covars_ = np.array(parameters["variance"])
peer.startprob_ = np.array(model["initial"])
peer.transmat_ = np.array(model["transition"])

start = time.perf_counter()
result = peer.fit(values, lengths) if task == "fit" else peer.predict(values, lengths)
print(time.perf_counter() - start)
if task == "fit":
    print(peer.score(values, lengths))
else:
    np.savetxt("peer.states", result + 1, fmt="%d")
