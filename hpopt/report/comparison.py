"""Searches and held-out results, grouped by model and tuner."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hpopt.metrics import get_scorer_info
from hpopt.report.formats import MeanStd, ScoreFormatter, format_params, join_names
from hpopt.store.records import (
    BaselineRecord,
    DataRecord,
    HeldOutResult,
    ImportanceRecord,
    RunRecord,
    SearchRecord,
    Variant,
)
from hpopt.trials import Params, Trial, TrialState


def to_finite_float(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def compute_mean_std(values: Iterable[float | None]) -> MeanStd | None:
    """Compute the mean and standard deviation of the finite values, if there are any."""
    array = np.array([value for value in values if to_finite_float(value) is not None])
    if not len(array):
        return None
    return MeanStd(float(array.mean()), float(array.std(ddof=1)) if len(array) > 1 else None)


def compute_mean(values: Iterable[float | None]) -> float | None:
    mean_std = compute_mean_std(values)
    return mean_std.mean if mean_std else None


@dataclass(frozen=True)
class LibrarySearch:
    """A search from the library API, with the fields of `SearchRecord` that apply to it."""

    trials: list[Trial]
    best_params: Params
    tuning_score: float | None
    seconds: float
    stop_reason: str
    method: str
    split: int = 0
    error: None = None
    heldout: None = None
    planned_evaluations: None = None


type Search = SearchRecord | LibrarySearch


@dataclass(eq=False, kw_only=True)
class ScoredMethod:
    """A result or a baseline. `heldout` and `scores` are keyed by split number."""

    label: str
    heldout: dict[int, HeldOutResult] = field(default_factory=dict)
    scores: dict[int, float] = field(default_factory=dict)
    """The compared scores: held-out scores, or tuning scores if the run has no held-out rows."""
    pseudo_value_cache: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)
    """Jackknife pseudo-values, by scorer name and split number."""

    @cached_property
    def score(self) -> MeanStd | None:
        return compute_mean_std(self.scores.values())

    @property
    def heldout_score(self) -> float | None:
        return compute_mean(heldout.score for heldout in self.heldout.values())

    @property
    def fit_seconds(self) -> float | None:
        return compute_mean(heldout.fit_seconds for heldout in self.heldout.values())


@dataclass(eq=False, kw_only=True)
class Baseline(ScoredMethod):
    model_name: str | None
    """The model that was fitted untuned, or None for a baseline that applies to every model."""
    method: str
    """One of "untuned", "best-hit", "majority class" and "mean"."""

    @property
    def title(self) -> str:
        name = "mean prediction" if self.method == "mean" else self.method
        return name.replace("-", " ").capitalize()


@dataclass(eq=False, kw_only=True)
class Result(ScoredMethod):
    """One model with one tuner, over all splits."""

    model: Variant
    tuner: Variant
    searches: Sequence[Search]
    final_search: Search | None
    """The search on all training rows."""

    @property
    def tuning_score(self) -> float | None:
        return to_finite_float(self.final_search.tuning_score) if self.final_search else None

    @property
    def search_seconds(self) -> float | None:
        return compute_mean(search.seconds for search in self.searches)

    @property
    def trials(self) -> list[Trial]:
        return [trial for search in self.searches for trial in search.trials]

    @property
    def is_tuned(self) -> bool:
        return any(search.trials and search.method != "none" for search in self.searches)

    @property
    def pruned_count(self) -> int:
        return sum(trial.state is TrialState.PRUNED for trial in self.trials)

    @property
    def full_grid_size(self) -> int | None:
        """The size of the full grid, if the budget thinned it."""
        search = self.final_search or self.searches[0]
        size = search.planned_evaluations
        return size if size and size > len(search.trials) else None

    @property
    def tuner_label(self) -> str:
        return f"{self.tuner.name} (thinned)" if self.full_grid_size else self.tuner.name

    @property
    def subset_names(self) -> list[str]:
        dimensions = self.model.dimensions
        return [dimension["name"] for dimension in dimensions if dimension["kind"] == "subset"]

    def format_best_params(self) -> str:
        """Format the final parameters or, for an ensemble, each family's fraction of the weight."""
        search = self.final_search
        is_valid = search is not None and not (self.model.is_ensemble and search.error)
        params = search.best_params if search and is_valid else {}
        if not self.model.is_ensemble:
            return format_params(params, self.subset_names)
        weights: dict[str, float] = defaultdict(float)
        for member, weight in params.items():
            weights[member.partition("(")[0]] += weight
        return join_names(f"{family} ({weight:.0%})" for family, weight in weights.items())


def sort_by_tuning_score(results: Iterable[Result]) -> list[Result]:
    """Sort stably from best to worst, with results that have no tuning score last."""
    return sorted(
        results,
        key=lambda result: math.inf if result.tuning_score is None else -result.tuning_score,
    )


def select_top_results(results: Sequence[Result], limit: int) -> list[Result]:
    """Return all results if they are at most `limit`, or else the best of each series, in order."""
    if len(results) <= limit:
        return list(results)
    best_by_series: dict[tuple[str, str], Result] = {}
    for result in sort_by_tuning_score(results):
        key = (
            result.model.group_name or result.model.name,
            result.tuner.group_name or result.tuner.name,
        )
        best_by_series.setdefault(key, result)
    selected = list(best_by_series.values())[:limit]
    return [result for result in results if result in selected]


@dataclass(eq=False)
class Comparison:
    """Results with a common scorer: all that the sections on the searches themselves need."""

    results: list[Result]
    chosen: Result | None
    formatter: ScoreFormatter
    feature_names: list[str]
    tuning_label: str
    """The name of the trials' scores."""
    is_objective: bool = False
    """Whether the scores are the values of a function, and not from cross-validation."""
    sign: int = 1
    """1 if higher scores are better, and -1 if lower scores are."""
    split_noun: str = "split"

    @property
    def score_header(self) -> str:
        return self.tuning_label if self.is_objective else "Tuning score"

    @property
    def mean_scores(self) -> dict[str, float]:
        """The compared score of each result that has one, by label."""
        return {result.label: result.score.mean for result in self.results if result.score}

    def get_scored_trials(self, *results: Result) -> list[Trial]:
        """Return the final searches' trials that have a finite score, from best to worst."""
        searches = [result.final_search for result in results if result.final_search]
        trials = [t for search in searches for t in search.trials if math.isfinite(t.score)]
        return sorted(trials, key=lambda trial: -self.sign * trial.score)

    def group_by_top_model(self, limit: int = 6) -> dict[str, list[Result]]:
        """Group the tuned results by model name, for the models that get their own plots."""
        results_by_model = defaultdict(list)
        for result in self.results:
            if result.is_tuned:
                results_by_model[result.model.name].append(result)
        best_results = [sort_by_tuning_score(results)[0] for results in results_by_model.values()]
        names = [result.model.name for result in select_top_results(best_results, limit)]
        return {name: results_by_model[name] for name in names}


class DatasetComparison(Comparison):
    """The results and baselines of one data set of a run, with its splits and targets."""

    def __init__(self, run: RunRecord, data: DataRecord) -> None:
        self.run = run
        self.data = data
        self.scorer = get_scorer_info(run.scoring)
        self.splits = {split.number: split for split in run.splits if split.data == data.name}
        self.has_heldout = data.protocol != "none"
        records: list[SearchRecord | BaselineRecord] = [*run.searches, *run.baselines]
        scored = {record.split for record in records if record.data == data.name and record.heldout}
        tested = sorted(scored) or [n for n, split in self.splits.items() if split.test_indices]
        self.tested_splits = tested
        """The numbers of the splits with a held-out result, or else of those that will have one."""
        self.has_one_test_set = data.protocol == "test set" or len(tested) == 1
        self.targets = np.array(data.class_indices if data.classes else data.targets)
        self.groups = np.array(data.groups) if data.groups else None
        self.groups_by_split: dict[int, np.ndarray] = {}
        """The groups of the test rows, for the splits in which a group has several."""
        if self.groups is not None:
            for number in tested:
                groups = self.groups[self.splits[number].test_indices]
                if len(np.unique(groups)) < len(groups):
                    self.groups_by_split[number] = groups
        self.test_groups = self.groups_by_split.get(tested[0]) if self.has_one_test_set else None
        """The groups of the one test set, if there is only one."""
        self.baselines = self._collect_baselines()
        results = self._collect_results()
        results_by_pair = {(result.model.name, result.tuner.name): result for result in results}
        chosen = results_by_pair.get(run.chosen[data.name]) if data.name in run.chosen else None
        super().__init__(
            results,
            chosen,
            ScoreFormatter(run.scoring),
            data.feature_names,
            tuning_label=f"Tuning {self.scorer.label}",
            split_noun="repeat" if data.protocol in ("test set", "none") else "split",
        )

    @property
    def score_label(self) -> str:
        """The name of the compared scores."""
        return f"Held-out {self.scorer.label}" if self.has_heldout else self.tuning_label

    @cached_property
    def positive_class(self) -> int:
        """The index of the positive one of two classes: by default the less frequent."""
        if self.data.positive_class is not None:
            return self.data.positive_class
        return int(len(self.data.classes) != 2 or self.targets.mean() <= 0.5)

    @cached_property
    def constant_baseline(self) -> Baseline | None:
        return next((b for b in self.baselines if b.method in ("majority class", "mean")), None)

    @property
    def reference_results(self) -> list[Result]:
        """The results whose tuner, or else whose model, is the experiment's `reference`."""
        name = self.run.reference
        results = [result for result in self.results if result.tuner.name == name]
        return results or [result for result in self.results if result.model.name == name]

    @property
    def importances(self) -> list[ImportanceRecord]:
        """The permutation importances of the chosen result, on each split that has them."""
        key = self.data.name, self.run.chosen.get(self.data.name)
        return [r for r in self.run.importances if (r.data, (r.model, r.tuner)) == key]

    def get_response(self, heldout: HeldOutResult, scoring: str) -> np.ndarray | None:
        """Return the stored output that the scorer `scoring` needs, if there is one."""
        values: Sequence[Any] | None = {
            "predictions": heldout.predicted,
            "decision_values": heldout.decision_values or heldout.probabilities,
            "probabilities": heldout.probabilities,
        }[get_scorer_info(scoring).response]
        return np.array(values) if values else None

    def pool_test_rows(self, method: ScoredMethod) -> np.ndarray:
        return np.concatenate([self.splits[number].test_indices for number in method.heldout])

    def get_test_targets(self, split_number: int) -> np.ndarray:
        return self.targets[self.splits[split_number].test_indices]

    def pool_predictions(self, method: ScoredMethod) -> tuple[np.ndarray, np.ndarray]:
        """Concatenate the targets and the predictions of `method` over its splits."""
        y_pred = np.concatenate([heldout.predicted for heldout in method.heldout.values()])
        return self.targets[self.pool_test_rows(method)], y_pred

    def get_baselines(self, result: Result) -> list[Baseline]:
        """Return the baselines that apply to the model of `result`."""
        names = (None, result.model.name)
        return [baseline for baseline in self.baselines if baseline.model_name in names]

    def _collect_results(self) -> list[Result]:
        searches_by_pair: dict[tuple[str, str], list[SearchRecord]] = defaultdict(list)
        for search in sorted(self.run.searches, key=lambda search: search.split):
            if search.data == self.data.name:
                searches_by_pair[search.model, search.tuner].append(search)
        # Counted over all data sets, so that a result has the same label in each.
        pairs = {(search.model, search.tuner) for search in self.run.searches}
        tuner_counts = Counter(model_name for model_name, _ in pairs)
        return [
            self._build_result(model, tuner, searches, tuner_counts[model.name])
            for model in self.run.models
            for tuner in self.run.tuners
            if (searches := searches_by_pair.get((model.name, tuner.name)))
        ]

    def _build_result(
        self, model: Variant, tuner: Variant, searches: list[SearchRecord], tuner_count: int
    ) -> Result:
        heldout = _filter_finite_results((search.split, search.heldout) for search in searches)
        scores = {number: result.score for number, result in heldout.items()}
        if not self.has_heldout:
            tuning_scores = {s.split: to_finite_float(s.tuning_score) for s in searches}
            scores = {number: score for number, score in tuning_scores.items() if score is not None}
        return Result(
            label=model.name if tuner_count == 1 else f"{model.name} / {tuner.name}",
            heldout=heldout,
            scores=scores,
            model=model,
            tuner=tuner,
            searches=searches,
            final_search=next((s for s in searches if self.splits[s.split].is_final), None),
        )

    def _collect_baselines(self) -> list[Baseline]:
        constant_method = "majority class" if self.data.classes else "mean"
        results_by_key = defaultdict(list)
        for record in sorted(self.run.baselines, key=lambda record: record.split):
            if record.data == self.data.name:
                method = record.method or ("untuned" if record.model else constant_method)
                results_by_key[record.model, method].append((record.split, record.heldout))
        labels: dict[tuple[str | None, str], str] = {
            **{(model.name, "untuned"): f"untuned {model.name}" for model in self.run.models},
            (None, "best-hit"): "the best alignment hit",
            (None, constant_method): f"the {constant_method}",
        }
        return [
            Baseline(
                label=label,
                heldout=heldout,
                scores={number: result.score for number, result in heldout.items()},
                model_name=model_name,
                method=method,
            )
            for (model_name, method), label in labels.items()
            if (heldout := _filter_finite_results(results_by_key[model_name, method]))
        ]


def _filter_finite_results(
    results: Iterable[tuple[int, HeldOutResult | None]],
) -> dict[int, HeldOutResult]:
    return {number: result for number, result in results if result and math.isfinite(result.score)}


def build_comparisons(run: RunRecord) -> list[DatasetComparison]:
    return [DatasetComparison(run, data) for data in run.data]
