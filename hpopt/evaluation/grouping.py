"""Partition candidates into groups that share work. The result depends on the candidates alone."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from hpopt.evaluation.jobs import Candidate, FastPath
from hpopt.evaluation.problem import Problem
from hpopt.evaluation.scoring import get_response_method
from hpopt.space import Space
from hpopt.sweeps.registry import FAST_SWEEPS
from hpopt.trials import Params


class CandidateGroup(NamedTuple):
    candidates: list[Candidate]
    fast_path: FastPath | None = None
    required_bytes: int = 0


def group_candidates(
    problem: Problem, batch: Mapping[int, Params], n_samples: int
) -> list[CandidateGroup]:
    """Group `batch`, which maps batch indices to candidates, for folds of `n_samples`."""
    families: dict[tuple[FastPath | None, Hashable], list[Candidate]] = defaultdict(list)
    paths_by_step: dict[int, list[FastPath]] = {}
    for batch_index, params in batch.items():
        step_params = problem.steps.split_params(params)
        key = tuple(map(Space.make_candidate_key, step_params[:-1]))
        step, estimator_params = problem.steps.resolve_final_step(step_params[-1])
        if id(step) not in paths_by_step:
            paths_by_step[id(step)] = _list_fast_paths(problem, step)
        path = _select_fast_path(paths_by_step[id(step)], estimator_params)
        estimator_params = estimator_params if path and estimator_params else {}
        families[path, key].append(Candidate(batch_index, step_params, key, estimator_params))

    n_features = (getattr(problem.X, "shape", ())[1:] or (1,))[0]
    groups = []
    for (path, _), candidates in families.items():
        if path is None:
            groups += [CandidateGroup([candidate]) for candidate in candidates]
            continue
        family_params = [candidate.estimator_params for candidate in candidates]
        for indices in path.sweep.group_candidates(family_params, n_samples):
            group_params = [family_params[index] for index in indices]
            required_bytes = path.sweep.estimate_min_memory(group_params, n_samples, n_features)
            groups.append(CandidateGroup([candidates[i] for i in indices], path, required_bytes))
    return groups


def _list_fast_paths(problem: Problem, step: Any) -> list[FastPath]:
    methods = [get_response_method(scorer, step) for scorer in problem.scorers.values()]
    # A sweep sees only parameters, so it would skip those of `set_callbacks`.
    if None in methods or getattr(step, "_skl_callbacks", None):
        return []
    return [FastPath(sweep, type(step), tuple(filter(None, methods))) for sweep in FAST_SWEEPS]


def _select_fast_path(paths: list[FastPath], params: Params | None) -> FastPath | None:
    if params is None:
        return None
    for path in paths:
        for method in path.methods:
            if not path.sweep.supports(path.estimator_class, params, method):
                break
        else:
            return path
    return None
