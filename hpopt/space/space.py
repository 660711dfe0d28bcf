"""The map from points of the unit cube to candidates."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hpopt.errors import HpoptError
from hpopt.space.base import Dimension, compute_bin_centers, compute_bin_indices
from hpopt.space.dimensions import Choice, Subset
from hpopt.space.keys import make_hash_key
from hpopt.space.parsing import parse_alternatives
from hpopt.trials import Params
from hpopt.utils.text import format_list, format_suggestion
from hpopt.utils.validation import InvalidParameterError


class Parameter(NamedTuple):
    name: str
    dimension: Dimension
    columns: range


class Space:
    """A search space, in which each candidate is a point of the unit cube.

    Columns follow the order of the keys. With several alternatives, column 0 selects one, and
    alternatives share the columns of a parameter that they define identically.

    Parameters
    ----------
    spec : dict, list of dict or Space
        Maps names to dimensions, lists, SciPy distributions or fixed values. Each dict of a list
        is an alternative.

    Attributes
    ----------
    width : int
        The number of columns of a point.
    names : list of str
        The parameter names of all alternatives.
    cardinalities : list of float, of length `width`
        The number of equal bins that separates a column's values; infinite if continuous.
    ordinal_mask : ndarray of bool, shape (width,)
        Whether nearby coordinates decode to nearby values.
    subset_mask : ndarray of bool, shape (width,)
        Whether a column belongs to a `Subset`.
    """

    def __init__(self, spec: Space | Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        if isinstance(spec, Space):
            spec = _get_dimensions(spec.alternatives)
        alternatives = parse_alternatives(spec)
        self.width = int(len(alternatives) > 1)
        self.cardinalities: list[float] = [len(alternatives)] * self.width
        self.parameters: list[Parameter] = []
        self._parameters_by_name: dict[str, list[Parameter]] = {}
        self.alternatives: list[list[Parameter]] = [
            [self._allocate_columns(name, dimension) for name, dimension in alternative.items()]
            for alternative in alternatives
        ]
        self.names = list(self._parameters_by_name)
        self.ordinal_mask = np.zeros(self.width, bool)
        self.subset_mask = np.zeros(self.width, bool)
        for _, dimension, columns in self.parameters:
            self.ordinal_mask[columns] = dimension.is_ordinal
            self.subset_mask[columns] = isinstance(dimension, Subset)

    def _allocate_columns(self, name: str, dimension: Dimension) -> Parameter:
        same_name_parameters = self._parameters_by_name.setdefault(name, [])
        if dimension.width:
            for parameter in same_name_parameters:
                if parameter.dimension == dimension:
                    return parameter
        parameter = Parameter(name, dimension, range(self.width, self.width + dimension.width))
        same_name_parameters.append(parameter)
        self.parameters.append(parameter)
        self.width += dimension.width
        self.cardinalities += [dimension.cardinality] * dimension.width
        return parameter

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Only `alternatives` is read, so a pickle does not depend on the derived attributes.
        vars(self).update(vars(Space(_get_dimensions(state["alternatives"]))))

    def __repr__(self) -> str:
        return f"Space({_get_dimensions(self.alternatives)})"

    @property
    def size(self) -> float:
        """The number of candidates, summed over the alternatives: an int, or infinity."""
        if any(parameter.dimension.size == math.inf for parameter in self.parameters):
            return math.inf
        return sum(
            math.prod(parameter.dimension.size for parameter in alternative)
            for alternative in self.alternatives
        )

    def get_alternative_indices(self, points: np.ndarray) -> np.ndarray:
        """Return the index of each point's alternative."""
        if len(self.alternatives) == 1:
            return np.zeros(len(points), int)
        return compute_bin_indices(points[:, 0], len(self.alternatives))

    def get_center(self, alternative: int) -> np.ndarray:
        """Return the point at the center of an alternative."""
        point = np.full(self.width, 0.5)
        if len(self.alternatives) > 1:
            point[0] = (alternative + 0.5) / len(self.alternatives)
        return point

    def get_active_columns(self, alternative: int) -> list[int]:
        """Return the columns of an alternative's parameters."""
        parameters = self.alternatives[alternative]
        return [column for parameter in parameters for column in parameter.columns]

    def decode(self, points: np.ndarray) -> list[Params]:
        """Convert points to candidates.

        Parameters
        ----------
        points : ndarray of shape (n_points, width)
            Coordinates in [0, 1].

        Returns
        -------
        list of dict
            For each point, the parameters of its alternative.
        """
        candidates: list[Params] = [{} for _ in range(len(points))]
        alternative_indices = self.get_alternative_indices(points)
        for alternative in set(alternative_indices.tolist()):
            indices = np.flatnonzero(alternative_indices == alternative).tolist()
            block = points[indices]
            for name, dimension, columns in self.alternatives[alternative]:
                coordinates = block[:, columns] if columns else np.full((len(block), 1), 0.5)
                for index, value in zip(indices, dimension.decode(coordinates), strict=True):
                    candidates[index][name] = value
        return candidates

    def encode(self, candidates: Sequence[Params]) -> np.ndarray:
        """Convert candidates to points. This inverts `decode`, to about 12 digits for reals.

        Parameters
        ----------
        candidates : list of dict
            The parameters of one alternative each. Fixed parameters may be omitted.

        Returns
        -------
        ndarray of shape (n_candidates, width)

        Raises
        ------
        InvalidParameterError
            If a parameter is unknown or missing, or its value is not in the space.
        """
        points = [self._encode_candidate(candidate) for candidate in candidates]
        return np.array(points).reshape(len(points), self.width)

    def _encode_candidate(self, candidate: Params) -> np.ndarray:
        if not isinstance(candidate, Mapping):
            raise HpoptError(f"A candidate must be a dict of parameters, got {candidate!r:.80}.")
        for name in candidate:
            if name not in self._parameters_by_name:
                suggestion = format_suggestion(str(name), self.names)
                raise InvalidParameterError(f"{name!r} is not in the space. {suggestion}", name)
        mismatches = []
        for alternative, parameters in enumerate(self.alternatives):
            point = self.get_center(alternative)
            errors = _find_inactive_names(candidate, parameters)
            fixed_mismatch_count = 0
            for name, dimension, columns in parameters:
                if name not in candidate:
                    if columns:
                        errors[name] = f"{name} is missing. Give a value in {dimension!r:.200}."
                elif (coordinates := dimension.encode(candidate[name])) is None:
                    errors[name] = f"{name} must be in {dimension!r:.200}, got {candidate[name]!r}."
                    fixed_mismatch_count += not columns
                elif columns:
                    point[columns] = coordinates
            if not errors:
                return point
            mismatches.append(((fixed_mismatch_count, len(errors)), errors))
        # Fixed values, such as a kernel's name, show which alternative was meant.
        _, errors = min(mismatches, key=lambda mismatch: mismatch[0])
        name, message = next(iter(errors.items()))
        raise InvalidParameterError(message, name)

    def complete_params(self, params: Params) -> Params:
        """Return the candidate that `params` stands for, with fixed values and exact reals."""
        candidate = self.decode(self.encode([params]))[0]
        reals = {name: float(params[name]) for name in params if type(candidate[name]) is float}
        return candidate | reals

    def snap_points(self, points: np.ndarray) -> np.ndarray:
        """Return one canonical point for each candidate, with inactive columns at 0.5."""
        snapped = np.empty_like(points)
        alternative_indices = self.get_alternative_indices(points)
        for alternative in set(alternative_indices.tolist()):
            mask = alternative_indices == alternative
            block = points[mask]
            snapped_block = np.tile(self.get_center(alternative), (len(block), 1))
            for _, dimension, columns in self.alternatives[alternative]:
                if columns:
                    span = slice(columns.start, columns.stop)
                    snapped_block[:, span] = dimension.snap_points(block[:, span])
            snapped[mask] = snapped_block
        return snapped

    @staticmethod
    def make_candidate_key(candidate: Params) -> Hashable:
        """Return a hash key that is equal only for candidates with the same parameters."""
        return tuple((name, make_hash_key(candidate[name])) for name in sorted(candidate))

    def compute_coordinates(self, points: np.ndarray) -> np.ndarray:
        """Return points for distances: categories become indices, inactive columns constant."""
        coordinates = points.copy()
        alternative_indices = self.get_alternative_indices(points)
        for alternative in set(alternative_indices.tolist()):
            is_inactive = np.ones(self.width, bool)
            is_inactive[self.get_active_columns(alternative)] = False
            if len(self.alternatives) > 1:
                is_inactive[0] = False
            coordinates[np.ix_(alternative_indices == alternative, is_inactive)] = 0.5
        for column in np.flatnonzero(~self.ordinal_mask):
            n_bins = int(self.cardinalities[column])
            coordinates[:, column] = compute_bin_indices(coordinates[:, column], n_bins)
        return coordinates

    def describe(self) -> list[dict[str, Any]]:
        """Return the kind and extent of each varying name over all alternatives, as JSON values."""
        descriptions = []
        for name, parameters in self._parameters_by_name.items():
            dimensions = [parameter.dimension for parameter in parameters]
            ranges = [d.describe() for d in dimensions if d.width and not isinstance(d, Choice)]
            if ranges:
                descriptions.append({"name": name} | _merge_ranges(ranges))
                continue
            choice = Choice(
                value
                for dimension in dimensions
                for value in dimension.decode(compute_bin_centers(int(dimension.size))[:, None])
            )
            is_conditional = any(name not in spec for spec in _get_dimensions(self.alternatives))
            if choice.size > 1 or is_conditional:
                descriptions.append({"name": name} | choice.describe())
        return descriptions


def _get_dimensions(alternatives: list[list[Parameter]]) -> list[dict[str, Dimension]]:
    return [{name: dimension for name, dimension, _ in parameters} for parameters in alternatives]


def _find_inactive_names(candidate: Params, parameters: list[Parameter]) -> dict[str, str]:
    """Return an error message for each name of `candidate` that an alternative lacks."""
    active_names = [parameter.name for parameter in parameters]
    return {
        name: f"{name} is not in the alternative that has {format_list(active_names)}. Remove it."
        for name in candidate
        if name not in active_names
    }


def _merge_ranges(descriptions: list[dict[str, Any]]) -> dict[str, Any]:
    """Extend the first description over the others of its kind and scale."""
    merged = dict(descriptions[0])
    for other in descriptions[1:]:
        if (other["kind"], other.get("log")) == (merged["kind"], merged.get("log")):
            for key, select in (("low", min), ("high", max), ("n", max)):
                if key in merged:
                    merged[key] = select(merged[key], other[key])
    return merged
