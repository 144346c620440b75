"""Level and power of noise_test, the hit rate of the knee, and agreement on pure noise."""

import numpy as np

from tests.benchmarks.harness import heading
from tests.regimes.samples import planted, red_noise
from tests.regimes.test_noise import currents, energy, p_value
from xr_regimes import synthetic


def with_regimes(seed, amplitude):
    return red_noise(1000, seed=seed) + amplitude * planted(1000, seed=seed + 10**6).values


CASES = {
    "null: red noise, 1000 steps, memory 0.8": lambda s: (red_noise(1000, seed=s), None),
    "null: red noise, 300 steps, memory 0.95": lambda s: (red_noise(seed=s, memory=0.95), None),
    "null: red noise, 400 cells": lambda s: (red_noise(500, (20, 20), s), None),
    "null: kinetic energy, through transform": lambda s: (currents(s, 500), energy),
    "planted: regimes weaker than the leading noise EOF": lambda s: (with_regimes(s, 1.5), None),
    "planted: regimes as strong as all the noise": lambda s: (with_regimes(s, 3), None),
    "planted: kinetic energy, through transform": lambda s: (currents(s, 500, 6), energy),
}


def run(toy):
    heading("noise_test: share of records rejected at the 5% level")
    for name, make in CASES.items():
        trials = 1 if toy else 200 if "null" in name else 50
        rejected = [p_value(*make(seed), seed, n=19) <= 0.05 for seed in range(trials)]
        print(f"{name:<55} {np.mean(rejected):.3f} of {trials}", flush=True)

    heading("The knee, on planted kinetic energy with k from 3 to 8")
    hits = [
        energy(synthetic.fields(500, k, seed=seed)).regimes.sweep(k=range(2, 11), n_init=10).knee
        == k
        for k in range(3, 4 if toy else 9)
        for seed in range(1 if toy else 10)
    ]
    print(f"found in {int(np.sum(hits))} of {len(hits)}")

    heading("SOM against k-means on red noise: mean matched Jaccard index of each record")
    fields = (red_noise(3000, (10, 10), seed) for seed in range(2 if toy else 20))
    means = [
        f.regimes.kmeans().regimes.jaccard(f.regimes.som()).max("other_regime").mean()
        for f in fields
    ]
    print(f"from {np.min(means):.2f} to {np.max(means):.2f}, median {np.median(means):.2f}")
