"""Turns a recogniser's raw scores into probabilities, from held-out photos."""

import math
from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats, logistic


@dataclass(frozen=True)
class Calibration:
    """The probability that a score is right is sigmoid(slope × score + intercept)."""

    slope: float
    intercept: float

    def __post_init__(self) -> None:
        if not self.slope > 0:
            raise ValueError("a calibration's slope must be positive")

    def probability(self, score: float) -> float:
        return 0.5 + 0.5 * math.tanh((self.slope * score + self.intercept) / 2)

    def probabilities(self, scores: Floats) -> Floats:
        return logistic(self.slope * scores.astype(np.float64) + self.intercept)

    def score(self, probability: float) -> float:
        """The raw score that has this probability."""
        if not 0 < probability < 1:
            return math.copysign(math.inf, probability - 0.5)
        return (math.log(probability / (1 - probability)) - self.intercept) / self.slope


def fit_calibration(right_scores: Floats, wrong_scores: Floats) -> Calibration:
    """Platt's scaling (1999), whose softened targets keep the fit finite when nothing overlaps."""
    right, wrong = len(right_scores), len(wrong_scores)
    scores = np.concatenate([right_scores, wrong_scores]).astype(np.float64)
    if not len(scores):
        return Calibration(1.0, 0.0)
    targets = np.repeat([(right + 1) / (right + 2), 1 / (wrong + 2)], [right, wrong])
    centre, spread = scores.mean(), scores.std() or 1.0
    design = np.stack([(scores - centre) / spread, np.ones(len(scores))], axis=1)
    weights = np.zeros(2)
    for _ in range(60):  # Newton's method, in bounded steps
        probability = logistic(design @ weights)
        curvature = (design.T * (probability * (1 - probability))) @ design + 1e-6 * np.eye(2)
        weights += np.clip(np.linalg.solve(curvature, design.T @ (targets - probability)), -2, 2)
    slope = max(weights[0], 0.1) / spread  # a higher score is never less likely
    return Calibration(float(slope), float(weights[1] - slope * centre))
