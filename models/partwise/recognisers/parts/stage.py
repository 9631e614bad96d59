"""The dense stages after the basis: a discriminant filter, then the part classifiers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partwise.arrays import Bools, Floats, check_shapes, logistic
from partwise.bases import Tap
from partwise.classifiers.scorers import RadialScorer, Scorer
from partwise.graph import Graph, Session
from partwise.recognisers.parts.coarse_to_fine import CoarseToFine
from partwise.recognisers.parts.stage_graphs import (
    CHANNELS_LAST,
    FilterTerm,
    add_filter,
    add_outputs,
    add_regressors,
    filter_terms,
)

# Steps of the R2 sequence, whose every share is spread evenly over a grid (Roberts, 2018).
_EVEN_STEPS = 0.7548776662466927, 0.5698402909980532
_GRIDS = (4, 1), (4, 2), (8, 1), (8, 2)  # strides and vote steps
_MOST_NUMBERS = 2048  # a cell, in any layer after the filter; this bounds what a bundle can cost


@dataclass(frozen=True, eq=False)
class PartClassifier:
    """Any classifier of filter responses, with its scores brought to 0..1."""

    scorer: Scorer  # its columns are clutter, then the parts that had examples
    columns: tuple[int, ...]  # of each part; 0 for a part that had none
    slopes: Floats  # (L,) of each part's logistic curve, over its margin to clutter
    intercepts: Floats  # (L,)

    def __post_init__(self) -> None:
        check_shapes(self, columns="L", slopes="L", intercepts="L")

    def __call__(self, responses: Floats) -> Floats:
        logits = self.slopes * margins(self.scorer(responses))[:, self.columns] + self.intercepts
        return logistic(logits)


def margins(scores: Floats) -> Floats:
    """Each class's score over clutter's. Parts don't compete: geometry decides between them."""
    return scores - scores[:, :1]


@dataclass(frozen=True, eq=False)
class Stage:
    """Turns feature maps into a map of scores and a map of votes.

    The images' sides must be multiples of the basis's largest stride.
    """

    taps: tuple[Tap, ...]
    stride: int
    projection: Floats  # (F, D): the filter, over descriptions as `describe` lays them out
    offset: Floats  # (D,)
    ridge: RadialScorer  # responses to the scores of the parts, the body and perhaps occlusion
    votes: Floats  # (M + D + 1, V) further outputs of the ridge's regressors; V may be 0
    vote_step: int  # cells from one voter to the next
    classifier: PartClassifier | None = None  # gives the parts' scores in the ridge's place

    def __post_init__(self) -> None:
        sizes = check_shapes(self, projection="F D", offset="D", votes="P V")
        wanted = sum(tap.size for tap in self.taps), self.ridge.n_features
        if (sizes["F"], sizes["D"]) != wanted or (self.stride, self.vote_step) not in _GRIDS:
            raise ValueError("a stage's filter doesn't fit its basis or its classifier")
        scorers = [self.ridge, *([self.classifier.scorer] if self.classifier else [])]
        if max(
            sizes["P"], sizes["V"], *(scorer.n_classes for scorer in scorers)
        ) > _MOST_NUMBERS or (sizes["P"] != len(self.ridge.centres) + sizes["D"] + 1):
            raise ValueError("a stage is too wide, or its votes don't fit its classifier")

    def __call__(
        self, maps: list[Floats], share: float = 1.0, *, sought: Floats | None = None
    ) -> list[Floats]:
        """(N, h, w, scores) and, if any, the voters' (N, h', w', V) votes.

        Scores are exact about their peaks, and may be interpolated elsewhere. Given `sought`, which
        is (L, h, w), that holds only for the first L maps, where it is 1. With a `share`, just that
        much of the windows is scored, evenly.
        """
        if self.classifier is None and share == 1 and self._has_two_levels:
            sought = np.ones((self.ridge.n_classes, 1, 1), np.float32) if sought is None else sought
            outputs = self._coarse_to_fine(len(sought))(maps, sought)
            if self.votes.size and self.vote_step == 1:
                return np.split(outputs[0], [self.ridge.n_classes], axis=3)
            return outputs
        responses = self.responses(maps)
        rows, columns = np.arange(responses.shape[1])[:, None], np.arange(responses.shape[2])
        scored = (columns * _EVEN_STEPS[0] + rows * _EVEN_STEPS[1]) % 1 < share
        scores = np.zeros((*responses.shape[:3], self.ridge.n_classes), np.float32)
        chosen = self.score(responses[:, scored].reshape(-1, responses.shape[3]))
        scores[:, scored] = chosen.reshape(len(scores), -1, scores.shape[3])
        outputs = [scores if share == 1 else _fill_gaps(scores, scored)]
        if self.votes.size:
            voters = responses[:, :: self.vote_step, :: self.vote_step]
            votes = self._voter(voters.reshape(-1, voters.shape[3]))
            outputs.append(votes.reshape(*voters.shape[:3], -1))
        return outputs

    def score(self, responses: Floats) -> Floats:
        """(S, D) filter responses to (S, outputs)."""
        [outputs] = self._ridge(responses.astype(np.float32))
        if self.classifier:
            outputs[:, : len(self.classifier.columns)] = self.classifier(responses)
        return outputs

    def responses(self, maps: list[Floats]) -> Floats:
        """The filter's (N, h, w, D) outputs."""
        return self._filter(*maps)[0]

    def _coarse_to_fine(self, peaked: int) -> CoarseToFine:
        if peaked not in self._graphs:
            ridge, voter = self.ridge, self._voter if self.votes.size else None
            if voter and self.vote_step == 1:  # every cell votes, so these are further outputs
                own = np.vstack([ridge.weights, ridge.linear, ridge.bias])
                both = np.hstack([own, self.votes])
                ridge, voter = RadialScorer.from_ridge(ridge.centres, ridge.gamma, both), None
            self._graphs[peaked] = CoarseToFine(self._terms, self.stride, ridge, voter, peaked)
        return self._graphs[peaked]

    @cached_property
    def _graphs(self) -> dict[int, CoarseToFine]:
        return {}

    @cached_property
    def _has_two_levels(self) -> bool:
        return len({tap.stride > self.stride for tap in self.taps}) == 2

    @cached_property
    def _terms(self) -> list[FilterTerm]:
        return filter_terms(self.taps, self.projection, self.offset)

    @cached_property
    def _voter(self) -> RadialScorer:
        return RadialScorer.from_ridge(self.ridge.centres, self.ridge.gamma, self.votes)

    @cached_property
    def _filter(self) -> Session:
        graph = Graph()
        maps = {term: term.add_input(graph) for term in self._terms}
        responses = add_filter(graph, maps, self.stride)
        return graph.compile(graph.node("Transpose", responses, perm=CHANNELS_LAST))

    @cached_property
    def _ridge(self) -> Session:
        graph = Graph()
        regressors = add_regressors(graph, self.ridge, graph.input([None, len(self.offset)]))
        return graph.compile(add_outputs(graph, self.ridge, *regressors))


def _fill_gaps(outputs: Floats, scored: Bools) -> Floats:
    """Give each window that was not scored the mean of the scored ones near it."""
    spread = 0.5 / np.sqrt(scored.mean())
    down, across = (
        np.exp(-np.minimum(np.subtract.outer(cells, cells) ** 2 / (2 * spread**2), 30), dtype="f4")
        for cells in map(np.arange, scored.shape)
    )
    blurred = (down @ outputs.transpose(0, 3, 1, 2) @ across) / (down @ scored @ across)
    return np.where(scored[..., None], outputs, blurred.transpose(0, 2, 3, 1))
