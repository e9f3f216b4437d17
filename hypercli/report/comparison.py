"""Several runs side by side."""

import math
from typing import NamedTuple

import numpy as np

from hypercli.training.run_folder import SavedRun
from hypercli.training.scores import Report, Spread


class Difference(NamedTuple):
    mean: float
    standard_error: float | None
    paired_seeds: int  # 0 if the runs' splits differ


def scores_by_seed(run: SavedRun) -> dict[int, float]:
    if isinstance(run.report, Report):
        return {score.seed: score.test_accuracy for score in run.report.runs}
    return {score.seed: score.test_score for score in run.report.runs}


def difference(run: SavedRun, baseline: SavedRun) -> Difference | None:
    """None where the data or its noisy features differ, since the scores then answer different questions."""
    tasks = [(each.fingerprint, each.config.noise, each.config.feature_dim) for each in (run, baseline)]
    if tasks[0] != tasks[1]:
        return None
    ours, theirs = scores_by_seed(run), scores_by_seed(baseline)
    paired = [
        seed for seed in ours if seed in theirs and np.array_equal(run.parts(seed), baseline.parts(seed))
    ]
    if paired:
        gain = Spread.of(ours[seed] - theirs[seed] for seed in paired)
        return Difference(
            gain.mean, None if gain.std is None else gain.std / math.sqrt(len(paired)), len(paired)
        )
    one, other = Spread.of(ours.values()), Spread.of(theirs.values())
    if one.std is None or other.std is None:
        return Difference(one.mean - other.mean, None, 0)
    return Difference(
        one.mean - other.mean, math.sqrt(one.std**2 / len(ours) + other.std**2 / len(theirs)), 0
    )
