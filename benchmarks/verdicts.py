"""How often a comparison says "replace", beside a paired t-test: verdicts.py [RUNS]

Each line is one setting. In those with no gain, the rival costs exactly as much as the model in
use, so "replace" is wrong. In the others it costs 5% less. The t-test is on the rows' costs,
two-sided at 5%, and knows nothing of groups or of the number of rivals.
"""

import sys
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.stats import ttest_rel

import minrisk
from minrisk.evaluation.comparing.verdict import compare_evaluations

POPULATION = 2_000_000
ROWS_PER_GROUP = 8
OLD_NOISE = 1.0


@dataclass(frozen=True)
class Setting:
    """A missed positive costs `miss` times a false alarm, and times its amount if those `vary`.

    The rival is `cautious` if it flags fewer rows than the old model, and else differs by noise.
    """

    rows: int
    miss: float
    vary: bool = False
    cautious: bool = False
    grouped: bool = False
    rivals: int = 1


def draw(random, setting: Setting, rows: int) -> dict:
    members = np.arange(rows) // (ROWS_PER_GROUP if setting.grouped else 1)

    def normal():
        return 0.8 * random.normal(size=members[-1] + 1)[members] + 0.6 * random.normal(size=rows)

    log_odds = 2 * normal() - np.log(setting.miss)
    return {
        "truth": (log_odds + 1.7 * normal() > 0).astype(int),
        "evidence": log_odds + np.log(setting.miss),
        "noises": [normal() for _ in range(setting.rivals + 1)],
        "amount": np.exp(normal() - 0.5) if setting.vary else np.ones(rows),
        "groups": members if setting.grouped else None,
    }


def decisions(rows: dict, setting: Setting, knob: float) -> list[np.ndarray]:
    """The old model's decisions, and those of rivals that get worse as `knob` grows."""
    old_noise, *noises = rows["noises"]
    if setting.cautious:  # The two err on either side of the best threshold.
        return [rows["evidence"] > -1.5] + [rows["evidence"] > knob for _ in noises]
    old = rows["evidence"] + OLD_NOISE * old_noise > 0
    return [old] + [rows["evidence"] + knob * noise > 0 for noise in noises]


def row_costs(rows: dict, setting: Setting, flagged: np.ndarray) -> np.ndarray:
    missed = np.where(flagged, 0, setting.miss * rows["amount"])
    return np.where(rows["truth"] == 1, missed, flagged)


def knob_for(setting: Setting, gain: float) -> float:
    rows = draw(np.random.default_rng(0), setting, POPULATION)

    def excess(knob: float) -> float:
        old, new = (row_costs(rows, setting, d).mean() for d in decisions(rows, setting, knob)[:2])
        return new - (1 - gain) * old

    if not gain and not setting.cautious:
        return OLD_NOISE
    return brentq(excess, 0, 5, xtol=1e-3)


def measure(setting: Setting, gain: float, runs: int) -> tuple[float, float]:
    knob = knob_for(setting, gain)
    costs = {(1, 0): f"{setting.miss} * amount" if setting.vary else setting.miss, (0, 1): 1}
    ours = theirs = 0
    for run in range(runs):
        rows = draw(np.random.default_rng(run + 1), setting, setting.rows)
        decided = decisions(rows, setting, knob)
        evaluations = {
            str(number): minrisk.evaluate(
                rows["truth"],
                predicted=flagged.astype(int),
                classes=[0, 1],
                costs=costs,
                data={"amount": rows["amount"]} if setting.vary else None,
                groups=rows["groups"],
            )
            for number, flagged in enumerate(decided)
        }
        ours += compare_evaluations(evaluations).verdict == "replace"
        old, *rivals = (row_costs(rows, setting, flagged) for flagged in decided)
        theirs += any(ttest_rel(new, old, alternative="less").pvalue < 0.025 for new in rivals)
    return ours / runs, theirs / runs


def settings(gain: float) -> list[Setting]:
    plain = [
        Setting(rows, miss, vary, cautious)
        for rows, (miss, vary), cautious in product(
            [300, 2000, 10_000], [(1, False), (5, False), (50, False), (5, True)], [False, True]
        )
    ]
    if gain:
        return plain
    grouped = [
        Setting(rows, 5, vary, cautious, grouped=True)
        for rows, vary, cautious in product([400, 4000], [False, True], [False, True])
    ]
    return [*plain, *grouped, Setting(2000, 5, rivals=4)]


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    for gain in 0.0, 0.05:
        for setting in settings(gain):
            ours, theirs = measure(setting, gain, runs)
            print(f"gain {gain:.0%}  ours {ours:6.1%}  t-test {theirs:6.1%}  {setting}", flush=True)
