"""The report's view of a fitted `SearchCV`, or of a result of `maximize` or `minimize`."""

from typing import Any

from hpopt.errors import HpoptError
from hpopt.report.comparison import Comparison, LibrarySearch, Result
from hpopt.report.formats import ScoreFormatter
from hpopt.store.records import Variant
from hpopt.trials import Trial


def build_library_comparison(search: Any) -> Comparison:
    if hasattr(search, "history_"):
        return _convert_search_cv(search)
    if hasattr(search, "best_score") and hasattr(search, "direction"):
        return _convert_objective_result(search)
    raise HpoptError(
        "search must be a fitted hpopt.SearchCV or a result of maximize or minimize, "
        f"got {search!r:.60}. For a SearchCV, call its fit first."
    )


def _build_result(name: str, space: Any, history: Any, best: Trial) -> Result:
    search = LibrarySearch(
        history.trials,
        best.params,
        best.score,
        history.seconds,
        history.stop_reason,
        history.method,
    )
    return Result(
        label=name,
        model=Variant(name, dimensions=space.describe()),
        tuner=Variant(search.method),
        searches=[search],
        final_search=search,
    )


def _get_feature_names(result: Result, known_names: Any = ()) -> list[str]:
    sizes = (row["n"] for row in result.model.dimensions if row["kind"] == "subset")
    size = max(sizes, default=0)
    return list(known_names) if len(known_names) == size else [f"x{i}" for i in range(size)]


def _convert_search_cv(search_cv: Any) -> Comparison:
    history = search_cv.history_
    best_index = getattr(search_cv, "best_index_", history.best_index)
    best = history.require_best() if best_index is None else history.trials[best_index]
    estimator = search_cv.estimator
    model_name = type(estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator).__name__
    result = _build_result(model_name, search_cv.space_, history, best)
    feature_names = _get_feature_names(result, getattr(search_cv, "feature_names_in_", ()))
    # With several scorers, `refit` names the one that the tuner optimized.
    names = (name for name in (search_cv.scoring, search_cv.refit) if isinstance(name, str))
    formatter = ScoreFormatter(next(names, "score"))
    return Comparison([result], result, formatter, feature_names, f"Tuning {formatter.label}")


def _convert_objective_result(outcome: Any) -> Comparison:
    best = Trial(outcome.best_params, outcome.best_score)
    result = _build_result("objective", outcome.space, outcome, best)
    return Comparison(
        [result],
        result,
        ScoreFormatter("objective value", significant_digits=6),
        _get_feature_names(result),
        tuning_label="Objective value",
        is_objective=True,
        sign=-1 if outcome.direction == "minimize" else 1,
    )
