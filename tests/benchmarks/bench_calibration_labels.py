"""Level and power of the tests in agreement, transitions and composite."""

import numpy as np
from scipy.stats import ttest_ind

from tests.benchmarks.harness import heading
from tests.regimes.series import flickering, persistent, red_noise

UNEVEN = (10, 6, 3, 1)


def rate(name, trial, n_trials, most=None):
    """Print the mean of ``trial(rng)`` over seeded trials."""
    found = np.mean([trial(np.random.default_rng([7, at])) for at in range(n_trials)])
    verdict = "" if most is None else f" (at most {most}: {'met' if found <= most else 'MISSED'})"
    print(f"{name:<62} {found:6.3f}{verdict}", flush=True)


def agreement(n_trials):
    def rejected(first, second, **options):
        return (first.regimes.agreement(second, n=199, **options).p_value <= 0.05).values

    def unrelated(make, **options):
        return lambda rng: rejected(make(rng), make(rng), **options).mean()

    def winters(rng):
        labels = persistent(rng, 3650)
        return labels.where(labels.time.dt.month.isin([12, 1, 2]))

    def related(rng):
        first = persistent(rng, 2000)
        second = first.where(persistent(rng, 2000) == 0, persistent(rng, 2000))
        return rejected(first, second).diagonal().mean()

    heading(f"agreement: share of pairs with p <= 0.05, {n_trials} trials")
    for n in (365, 2000):
        rate(f"unrelated, {n} days", unrelated(lambda r, n=n: persistent(r, n)), n_trials, 0.1)
    rate("unrelated, uneven", unrelated(lambda r: persistent(r, 2000, UNEVEN)), n_trials, 0.1)
    rate("unrelated, flickering", unrelated(lambda r: flickering(r, 2000)), n_trials, 0.1)
    rate("unrelated, both masked outside winter", unrelated(winters), n_trials, 0.1)
    shuffled = unrelated(lambda r: persistent(r, 2000), null="shuffle")
    rate('unrelated, 2000 days, null="shuffle"', shuffled, n_trials)
    rate("power: a quarter of the days copied", related, n_trials)


def transitions(n_trials):
    def rejected(labels, lag=1):
        return (labels.regimes.transitions(lag).p_value <= 0.05).values

    def unordered(make, lag=1):
        def trial(rng):
            found = rejected(make(rng), lag)
            return found[~np.eye(len(found), dtype=bool)].mean()

        return trial

    def cycling(rng):
        return np.roll(rejected(persistent(rng, 2000, onward=0.3)), -1, axis=1).diagonal().mean()

    heading(f"transitions: share of routes with p <= 0.05, {n_trials} trials")
    for name, make, lag in [
        ("4 regimes", lambda r: persistent(r, 2000), 1),
        ("3 regimes", lambda r: persistent(r, 2000, (1, 1, 1)), 1),
        ("uneven", lambda r: persistent(r, 5000, UNEVEN), 1),
        ("lag 5", lambda r: persistent(r, 2000), 5),
        ("winters only", lambda r: persistent(r, 7300).regimes.season("DJF"), 1),
        ("flickering", lambda r: flickering(r, 2000), 1),
        ("flickering, 8 regimes", lambda r: flickering(r, 2000, 8), 1),
    ]:
        rate(f"no preferred route, {name}", unordered(make, lag), n_trials, 0.1)
    rate("power: 30% of changes go to the next regime", cycling, n_trials)


def composite(n_trials, cells):
    def any_marked(make, n=2000, **options):
        def trial(rng):
            labels = persistent(rng, n, **options)
            return labels.regimes.composite(make(rng, n)).significant.any()

        return trial

    def red(rng, n):
        return red_noise(rng, n, cells)

    def mixed(rng, n):
        return red_noise(rng, n, cells, 0.995) + 2 * red_noise(rng, n, cells, 0)

    def seasonal(rng, n):
        return red(rng, n) + 3 * np.cos(np.arange(n) / 58.13)[:, None]

    def cloudy(rng, n):
        return red(rng, n).where(red_noise(rng, n, cells, 0.5) < 0.25)

    def t_test(rng):
        labels, data = persistent(rng, 2000).values, red(rng, 2000).values
        return (ttest_ind(data[labels == 0], data[labels != 0]).pvalue <= 0.05).mean()

    def cell_level(rng):
        return (persistent(rng, 2000).regimes.composite(red(rng, 2000)).p_value <= 0.05).mean()

    def planted(size, n):
        def trial(rng):
            labels, data = persistent(rng, n), red(rng, n)
            data[:, : cells // 5] += size * (labels == 0)
            return labels.regimes.composite(data).significant[0, : cells // 5].mean()

        return trial

    heading(f"composite: share of trials with any cell marked, {n_trials} trials, {cells} cells")
    for name, trial in [
        ("red noise", any_marked(red)),
        ("red noise, 365 days", any_marked(red, 365)),
        ("red noise, uneven regimes", any_marked(red, shares=UNEVEN)),
        ("white noise and labels", any_marked(lambda r, n: red_noise(r, n, cells, 0), spell=1)),
        ("white plus very slow noise", any_marked(mixed)),
        ("an annual cycle left in", any_marked(seasonal)),
        ("40% of values missing", any_marked(cloudy)),
        ("energy", any_marked(lambda r, n: red(r, n) ** 2 + red(r, n) ** 2)),
        ("lognormal, uneven regimes", any_marked(lambda r, n: np.exp(red(r, n)), shares=UNEVEN)),
    ]:
        rate(name, trial, n_trials, 0.15)
    rate("share of null cells with p <= 0.05", cell_level, n_trials)
    rate("the same by a plain t-test", t_test, n_trials)
    rate("power: cells found of a fifth raised by 1 sd", planted(1, 2000), n_trials)
    rate("power: by 0.5 sd, 8000 days", planted(0.5, 8000), max(1, n_trials // 4))
    rate("power: by 3 sd, 365 days", planted(3, 365), n_trials)


def run(toy):
    n_trials = 1 if toy else 100
    agreement(n_trials)
    transitions(n_trials)
    composite(n_trials, 20 if toy else 500)
