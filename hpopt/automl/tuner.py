"""The tuner that divides a budget of work among the components of a portfolio."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product, zip_longest

import numpy as np

from hpopt.automl.families import DataShape, Family, estimate_work_limit
from hpopt.space import Space
from hpopt.trials import Params
from hpopt.tuners.base import EMPTY_BATCH, Tuner

_MAX_POINT_FRACTION = 0.45  # of the work limit, for any one point
_INITIAL_DESIGN_FRACTION = 0.1  # for a component's initial points, if it has more than one
_REFINED_COMPONENT_COUNT = 2
_MAX_LEVEL = 30

type Point = tuple[int, ...]
"""An index into each of a family's `axes`."""


@dataclass(frozen=True, eq=False)
class Component:
    """A family on one set of features: one alternative of the portfolio's space."""

    family: Family
    n_features: int
    fixed_params: Params
    """The values that identify it in a candidate."""

    def is_source(self, params: Params) -> bool:
        """Return whether the candidate `params` belongs to this component."""
        return self.fixed_params.items() <= params.items()

    def encode_point(self, params: Params) -> Point:
        return tuple(values.index(params[name]) for name, values in self.family.axes.items())

    def decode_point(self, point: Point) -> Params:
        axes = self.family.axes.items()
        return {name: values[index] for (name, values), index in zip(axes, point, strict=True)}

    def list_candidates(self, point: Point) -> list[Params]:
        free_axes = self.family.free_axes
        params = self.fixed_params | self.decode_point(point)
        return [
            params | dict(zip(free_axes, values, strict=True))
            for values in product(*free_axes.values())
        ]


class PortfolioTuner(Tuner):
    """Tries each component's initial points, then hill-climbs in the two best components.

    The search ends at a local optimum, or at the work limit for folds of `shape`. If
    `is_open_ended`, it then doubles that limit and widens the neighborhoods, level by level, so
    that a larger budget continues the same sequence of trials.
    """

    method = "portfolio"

    def __init__(self, components: list[Component], shape: DataShape, is_open_ended: bool) -> None:
        self.components = components
        self.shape = shape
        self.is_open_ended = is_open_ended

    def start(self, space: Space, evaluations: int | None, rng: np.random.Generator) -> None:
        super().start(space, evaluations, rng)
        self._scores: dict[Component, dict[Point, float]] = {c: {} for c in self.components}
        self._level = 0
        self._batch = EMPTY_BATCH

    def observe(self, points: np.ndarray, scores: np.ndarray) -> None:
        for params, score in zip(self.space.decode(points), scores.tolist(), strict=True):
            component = next(c for c in self.components if c.is_source(params))
            point = component.encode_point(params)
            point_scores = self._scores[component]
            point_scores[point] = max(score, point_scores.get(point, -math.inf))

    def tell(self, scores: np.ndarray) -> None:
        self.observe(self._batch, scores)

    def ask(self) -> np.ndarray:
        while not (points := self._select_points()):
            if not self.is_open_ended or self._level == _MAX_LEVEL:
                self.stop_reason = "no promising candidate remained within the work limit"
                return EMPTY_BATCH
            self._level += 1
        # Interleaved, so that a small limit on evaluations still reaches every component.
        candidates = _interleave_items(
            [params for point in component_points for params in component.list_candidates(point)]
            for component, component_points in points.items()
        )
        self._batch = self.space.encode(list(candidates))
        return self._batch

    def _select_points(self) -> dict[Component, list[Point]]:
        """Select the next batch: as many proposals, in order, as the work limit allows."""
        limit = estimate_work_limit(self.shape) * 2**self._level
        work = sum(self._estimate_work(c, p) for c, scores in self._scores.items() for p in scores)
        selected: dict[Component, list[Point]] = {}
        for component, point in self._iter_proposals(limit):
            if work + (point_work := self._estimate_work(component, point)) <= limit:
                selected.setdefault(component, []).append(point)
                work += point_work
        if not selected and not any(self._scores.values()):
            proposals = self._iter_proposals(math.inf)
            component, point = min(proposals, key=lambda pair: self._estimate_work(*pair))
            return {component: [point]}
        return selected

    def _iter_proposals(self, limit: float) -> Iterator[tuple[Component, Point]]:
        untried = [c for c in self.components if not self._scores[c]]
        yield from _interleave_items(
            [(component, point) for point in self._list_initial_points(component, limit)]
            for component in untried
        )
        tried = [c for c in self.components if self._scores[c]]
        tried.sort(key=lambda component: -max(self._scores[component].values()))
        yield from _interleave_items(
            [(component, point) for point in self._list_neighbors(component, limit)]
            for component in tried[: _REFINED_COMPONENT_COUNT + self._level]
        )

    def _list_initial_points(self, component: Component, limit: float) -> list[Point]:
        points = map(component.encode_point, component.family.initial_params)
        selected: list[Point] = []
        total_work = 0.0
        for point in self._filter_affordable(component, points, limit):
            total_work += self._estimate_work(component, point)
            if selected and total_work > _INITIAL_DESIGN_FRACTION * limit:
                break
            selected.append(point)
        return selected

    def _list_neighbors(self, component: Component, limit: float) -> list[Point]:
        scores = self._scores[component]
        best = max(scores, key=scores.__getitem__)
        lattice = product(*(range(len(values)) for values in component.family.axes.values()))
        neighbors = [
            point
            for point in lattice
            if point not in scores and math.dist(point, best) <= 1 + self._level / 2
        ]
        # Larger values first: more capacity is the likelier gain where the work limit binds.
        return self._filter_affordable(component, reversed(neighbors), limit)

    def _filter_affordable(
        self, component: Component, points: Iterable[Point], limit: float
    ) -> list[Point]:
        max_work = _MAX_POINT_FRACTION * limit
        return [point for point in points if self._estimate_work(component, point) <= max_work]

    def _estimate_work(self, component: Component, point: Point) -> float:
        shape = self.shape._replace(n_features=component.n_features)
        return component.family.estimate_work(component.decode_point(point), shape)


def _interleave_items[T](lists: Iterable[list[T]]) -> Iterator[T]:
    """Yield the first item of each list, then the second of each, and so on."""
    return (item for items in zip_longest(*lists) for item in items if item is not None)
