"""The contents of summary.json."""

from typing import Any

from hpopt.report import inference, summary_text
from hpopt.report.comparison import (
    DatasetComparison,
    Result,
    ScoredMethod,
    build_comparisons,
    compute_mean,
    compute_mean_std,
)
from hpopt.report.methods_text import describe_methods, list_references
from hpopt.report.parameter_axes import find_edge_params
from hpopt.report.ranking import Ranking, rank_methods
from hpopt.report.sections.metrics import estimate_metrics
from hpopt.store.records import RunRecord
from hpopt.utils.json_conversion import to_json_value

FORMAT_VERSION = 1


def build_summary(run: RunRecord) -> dict[str, Any]:
    """Summarize `run` as strict JSON values, with None for an unknown value."""
    comparisons = build_comparisons(run)
    ranking = rank_methods(comparisons)
    sentences = [*summary_text.describe_progress(run), *summary_text.describe_ranking(ranking)]
    for comparison in comparisons:
        sentences += summary_text.describe_results(comparison)
        sentences += summary_text.describe_caveats(comparison)
        sentences += summary_text.describe_tests(comparison)
        sentences += summary_text.describe_warnings(comparison)
    return {
        "format": FORMAT_VERSION,
        "name": run.name,
        "scoring": run.scoring,
        "finished": len(run.searches) >= run.planned_search_count,
        "answer": sentences,
        "results": [
            _summarize_result(comparison, result)
            for comparison in comparisons
            for result in comparison.results
        ],
        "baselines": [
            {
                "data": comparison.data.name,
                # A null model has always meant the constant prediction.
                "model": "best-hit" if baseline.method == "best-hit" else baseline.model_name,
                "method": baseline.method,
                **_summarize_heldout(comparison, baseline),
            }
            for comparison in comparisons
            for baseline in comparison.baselines
        ],
        "data": [_summarize_dataset(comparison) for comparison in comparisons],
        "across_data": _summarize_ranking(ranking) if ranking else None,
        "versions": run.versions,
    }


def _summarize_heldout(comparison: DatasetComparison, method: ScoredMethod) -> dict[str, Any]:
    interval = inference.compute_interval(comparison, method)
    scores = (heldout.score for heldout in method.heldout.values())
    mean, std = compute_mean_std(scores) or (None, None)
    return {
        "heldout_score": mean,
        "heldout_interval": list(interval) if interval else None,
        "heldout_sd": std,
        "heldout_splits": len(method.heldout),
        "fit_seconds": method.fit_seconds,
    }


def _summarize_result(comparison: DatasetComparison, result: Result) -> dict[str, Any]:
    reported_search = result.final_search or result.searches[0]
    trials = result.trials
    return {
        "data": comparison.data.name,
        "model": result.model.name,
        "tuner": result.tuner.name,
        "chosen": result is comparison.chosen,
        "best_params": to_json_value(reported_search.best_params) if result.final_search else {},
        "tuning_score": result.tuning_score,
        "mean_tuning_score": compute_mean(search.tuning_score for search in result.searches),
        **_summarize_heldout(comparison, result),
        "evaluations": len(reported_search.trials),
        "seconds": result.search_seconds,
        "total_seconds": sum(search.seconds for search in result.searches),
        "stop_reason": reported_search.stop_reason,
        "method": reported_search.method,
        "full_grid_size": result.full_grid_size,
        "on_edge": find_edge_params(result),
        "failed_trials": sum(trial.error is not None for trial in trials),
        "pruned_trials": result.pruned_count,
        "unconverged_trials": sum(not trial.converged for trial in trials),
        "error": next((search.error for search in result.searches if search.error), None),
    }


def _summarize_dataset(comparison: DatasetComparison) -> dict[str, Any]:
    data = comparison.data
    methods = describe_methods(comparison)
    return {
        "name": data.name,
        "sha256": data.sha256,
        "protocol": data.protocol,
        "notes": data.notes,
        "caveats": list(summary_text.describe_caveats(comparison)),
        "metrics": {
            scoring: {"score": score, "interval": list(interval) if interval else None}
            for scoring, (score, interval) in estimate_metrics(comparison).items()
        },
        "methods": methods,
        "references": list_references([methods]),
        "intervals_cover": inference.describe_coverage(comparison),
        "differences": _summarize_differences(inference.compute_differences(comparison)),
    }


def _summarize_ranking(ranking: Ranking) -> dict[str, Any]:
    return {
        "data_sets": ranking.dataset_count,
        "mean_ranks": ranking.mean_ranks,
        "friedman_p": ranking.friedman_p_value,
        "differences": _summarize_differences(ranking.differences),
    }


def _summarize_differences(differences: list[inference.Difference]) -> list[dict[str, Any]]:
    return [
        {
            "first": difference.first,
            "second": difference.second,
            "lead": difference.mean_difference,
            "p": difference.p_value,
        }
        for difference in differences
    ]
