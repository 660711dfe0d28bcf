"""The sentences that summarize a run."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from hpopt.metrics.classification import count_by_class
from hpopt.report import inference
from hpopt.report.comparison import Comparison, DatasetComparison, Result
from hpopt.report.formats import format_number, format_p_value, join_names
from hpopt.report.parameter_axes import find_edge_params
from hpopt.report.ranking import Ranking
from hpopt.report.statistics import SIGNIFICANCE_LEVEL
from hpopt.store.records import RunRecord
from hpopt.utils.text import format_list, pluralize_noun

# A class is reported if it has this many held-out rows, and fewer predictions than this per row.
_MIN_CLASS_SIZE = 5
_MIN_PREDICTION_RATIO = 0.1
_MAX_LISTED_METHODS = 3


def describe_progress(run: RunRecord) -> list[str]:
    if len(run.searches) >= run.planned_search_count:
        return []
    return [
        f"This run is unfinished: {len(run.searches):,} of "
        f"{pluralize_noun(run.planned_search_count, 'search')} done, so its results may change."
    ]


def describe_results(comparison: DatasetComparison) -> list[str]:
    """Describe the chosen model, and its score."""
    chosen = comparison.chosen
    if chosen is None:
        searches = [result.final_search for result in comparison.results]
        errors = [search.error for search in searches if search and search.error]
        reason = f"succeeded ({errors[0]})" if errors else "has finished"
        return [f"No model is chosen for {comparison.data.name}: no final search {reason}."]
    return [_describe_selection(comparison, chosen), _describe_headline(comparison, chosen)]


def describe_overview(comparison: DatasetComparison) -> str:
    if (chosen := comparison.chosen) is None:
        return describe_results(comparison)[0]
    text = f"{chosen.label}. {_describe_headline(comparison, chosen)}"
    return f"{text} See its caveats." if any(describe_caveats(comparison)) else text


def summarize_dataset(comparison: DatasetComparison) -> Iterator[str]:
    """Yield a heading and a few short lines for a terminal, with each caveat's first sentence."""
    if (chosen := comparison.chosen) is None:
        yield from describe_results(comparison)
        return
    yield f"{comparison.data.name}: {_describe_model(chosen)}"
    score = _describe_score(comparison, chosen)
    yield score[0].upper() + score[1:]
    if baseline_scores := _list_baseline_scores(comparison, chosen):
        yield f"Baselines: {', '.join(baseline_scores)}"
    if tests := " ".join(describe_tests(comparison)):
        yield tests
    for caveat in describe_caveats(comparison):
        yield re.split(r"(?<=\.) (?=[A-Z])", caveat, maxsplit=1)[0]
    yield from describe_warnings(comparison)


def describe_caveats(comparison: DatasetComparison) -> Iterator[str]:
    """Describe whatever qualifies the headline score."""
    yield from _describe_missing_selection(comparison)
    yield from comparison.data.caveats
    classes = comparison.data.classes
    if not classes or not comparison.chosen or not comparison.chosen.heldout:
        return
    counts = count_by_class(*comparison.pool_predictions(comparison.chosen), len(classes))
    is_missed = counts.predicted < _MIN_PREDICTION_RATIO * counts.actual
    is_missed &= counts.actual >= _MIN_CLASS_SIZE
    if is_missed.any():
        names = [name for name, missed in zip(classes, is_missed, strict=True) if missed]
        yield (
            f"The model almost never predicts {format_list(names, last_separator=' or ')}. "
            f"It made {pluralize_noun(int(counts.predicted[is_missed].sum()), 'prediction')} for "
            f"{pluralize_noun(int(counts.actual[is_missed].sum()), 'such held-out row')}. If that "
            "matters, use balanced class weights, or a scorer such as balanced_accuracy."
        )


def _describe_missing_selection(comparison: DatasetComparison) -> Iterator[str]:
    chosen, scores = comparison.chosen, comparison.mean_scores
    if chosen and chosen.tuning_score is None and len(scores) > 1:
        label = max(scores, key=scores.__getitem__)
        yield (
            f"Nothing was tuned or selected; the highest of {len(scores):,} held-out scores is "
            f"{comparison.formatter.format_score(scores[label])} (biased upward), for {label}."
        )


def describe_library_search(comparison: Comparison) -> Iterator[str]:
    (result,) = comparison.results
    (search,) = result.searches
    score = comparison.formatter.format_score(search.tuning_score or 0)
    noun = (
        comparison.formatter.label
        if comparison.is_objective
        else f"tuning {comparison.formatter.label}"
    )
    yield f"The selected {noun} is {score}, after {pluralize_noun(len(search.trials), 'trial')}."
    yield (
        f"The tuner {search.method} ran for {format_number(search.seconds)} seconds, "
        f"and stopped: {search.stop_reason}."
    )
    if result.pruned_count:
        yield f"It pruned {pluralize_noun(result.pruned_count, 'trial')}."
    if failed_count := sum(trial.error is not None for trial in search.trials):
        yield f"{pluralize_noun(failed_count, 'trial')} failed."
    yield from _describe_edges(result)


def describe_splits(comparison: DatasetComparison, split_numbers: Collection[int]) -> str:
    splits = [comparison.splits[number] for number in split_numbers]
    protocol = comparison.data.protocol
    if protocol == "test set":
        text = f"the test set of {pluralize_noun(len(splits[0].test_indices), 'row')}"
        return f"{len(splits)} repeats on {text}" if len(splits) > 1 else text
    repeat_count = len({split.repeat for split in splits})
    if protocol == "outer folds" and repeat_count > 1 and len(splits) % repeat_count == 0:
        fold_count = pluralize_noun(len(splits) // repeat_count, "outer fold")
        return f"{repeat_count} repeats of {fold_count}"
    return pluralize_noun(len(splits), protocol.removesuffix("s"))


def _describe_model(result: Result) -> str:
    name = result.model.name
    if result.model.is_ensemble:
        return f"{name}, an ensemble of {result.format_best_params()}"
    if not result.is_tuned:
        return f"{name}, untuned"
    method = result.searches[0].method
    tuner = f"auto ({method})" if result.tuner.name == "auto" else result.tuner_label
    return f"{name} with {result.format_best_params()}, tuned by {tuner}"


def _describe_selection(comparison: DatasetComparison, chosen: Result) -> str:
    subject = "model"
    if len(comparison.results) > 1:
        subject = "saved model" if chosen.tuning_score is None else "best model by tuning score"
    return f"On {comparison.data.name}, the {subject} is {_describe_model(chosen)}."


def _describe_score(comparison: DatasetComparison, chosen: Result) -> str:
    formatter = comparison.formatter
    if chosen.heldout_score is None:
        if chosen.tuning_score is None:
            return "score is unknown, because there is no held-out or tuning score"
        return (
            f"tuning {formatter.label} is {formatter.format_score(chosen.tuning_score)} "
            "(there is no held-out score, so expect a lower score on new data)"
        )
    details = describe_splits(comparison, chosen.heldout)
    if interval := inference.compute_interval(comparison, chosen):
        details = f"95% interval {formatter.format_interval(interval)}; {details}"
    score = formatter.format_score(chosen.heldout_score)
    return f"held-out {formatter.label} is {score} ({details})"


def _describe_headline(comparison: DatasetComparison, chosen: Result) -> str:
    text = f"Its {_describe_score(comparison, chosen)}"
    baseline_scores = _list_baseline_scores(comparison, chosen)
    return f"{text}, against {join_names(baseline_scores)}." if baseline_scores else f"{text}."


def _list_baseline_scores(comparison: DatasetComparison, chosen: Result) -> list[str]:
    return [
        f"{comparison.formatter.format_score(baseline.score.mean)} for {baseline.label}"
        for baseline in comparison.get_baselines(chosen)
        if baseline.score
    ]


def describe_tests(comparison: DatasetComparison) -> Iterator[str]:
    """Describe the primary test and the significant differences, and count the others."""
    basis = "" if comparison.has_heldout else " in tuning score"
    constant = comparison.constant_baseline
    labels_by_claim = defaultdict(list)
    remaining_count = 0
    differences = inference.compute_differences(comparison)
    has_one_remaining = sum(not difference.is_significant for difference in differences) == 1
    for difference in reversed(differences):  # baselines first
        is_chosen = comparison.chosen is not None and difference.first == comparison.chosen.label
        subject = "The model" if is_chosen else f"The reference {difference.first}"
        if difference.is_significant:
            relation = "better" if difference.mean_difference > 0 else "worse"
            claim = f"{subject} is significantly {relation}{basis} than"
        elif has_one_remaining or (constant and difference.second == constant.label):
            claim = f"{subject} does not differ significantly{basis} from"
        else:
            remaining_count += 1
            continue
        labels_by_claim[claim].append(difference.second)
    for claim, labels in labels_by_claim.items():
        yield f"{claim} {join_names(labels, _MAX_LISTED_METHODS)}."
    if remaining_count:
        other = "other " if labels_by_claim else ""
        yield f"No {other}difference{basis} is significant ({remaining_count:,} tested)."


def _describe_edges(result: Result) -> Iterator[str]:
    for name, side in find_edge_params(result).items():
        yield f"The best {name} lies at the {side} edge of its range: try a wider range."


def describe_warnings(comparison: DatasetComparison) -> Iterator[str]:
    if chosen := comparison.chosen:
        yield from _describe_edges(chosen)
        results = comparison.results
        unscored = [r.label for r in results if r.heldout and not r.is_tuned and not r.trials]
        if unscored and chosen.is_tuned:
            names = join_names(unscored, _MAX_LISTED_METHODS)
            yield f"With nothing to tune, {names} had no tuning score for selection."
    searches = [search for result in comparison.results for search in result.searches]
    if failed_count := sum(search.error is not None for search in searches):
        yield f"{failed_count:,} of {pluralize_noun(len(searches), 'search')} failed."


def describe_ranking(ranking: Ranking | None) -> Iterator[str]:
    if ranking is None:
        return
    best_rank = min(ranking.mean_ranks.values())
    best_labels = (label for label, rank in ranking.mean_ranks.items() if rank == best_rank)
    labels = join_names(best_labels, _MAX_LISTED_METHODS)
    yield (
        f"Across {ranking.dataset_count} data sets, the best mean rank ({best_rank:.2f}) "
        f"is that of {labels}."
    )
    if (p_value := ranking.friedman_p_value) is not None:
        verb = "are" if p_value < SIGNIFICANCE_LEVEL else "are not"
        relation = format_p_value(p_value) if p_value < 0.001 else f"= {format_p_value(p_value)}"
        yield f"The rank differences {verb} statistically significant (Friedman, p {relation})."
    if pairs := [f"{d.first} against {d.second}" for d in ranking.differences if d.is_significant]:
        yield f"Wilcoxon's test is significant for {join_names(pairs, _MAX_LISTED_METHODS)}."
    elif ranking.differences:
        yield "No pairwise difference is statistically significant by Wilcoxon's test."
        if ranking.dataset_count < ranking.min_dataset_count:
            pair_count = pluralize_noun(len(ranking.differences), "pair")
            yield f"For {pair_count}, it needs at least {ranking.min_dataset_count} data sets."
