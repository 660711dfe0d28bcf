"""A methods paragraph, with references, generated from a run's records."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from hpopt.report import inference
from hpopt.report.comparison import DatasetComparison, Result
from hpopt.report.formats import format_param, format_params, join_names
from hpopt.report.summary_text import describe_splits
from hpopt.store.records import Variant
from hpopt.utils.text import format_list, pluralize_noun

_MAX_ENTRIES = 12
_REFERENCES = {
    "Akiba et al., 2019": "Akiba, T., Sano, S., Yanase, T., Ohta, T. and Koyama, M. (2019). "
    "Optuna: a next-generation hyperparameter optimization framework. Proceedings of the 25th "
    "ACM SIGKDD International Conference on Knowledge Discovery & Data Mining, 2623–2631.",
    "Bayle et al., 2020": "Bayle, P., Bayle, A., Janson, L. and Mackey, L. (2020). "
    "Cross-validation confidence intervals for test error. Advances in Neural Information "
    "Processing Systems 33, 16339–16350.",
    "Bergstra and Bengio, 2012": "Bergstra, J. and Bengio, Y. (2012). Random search for "
    "hyper-parameter optimization. Journal of Machine Learning Research 13, 281–305.",
    "Breiman, 2001": "Breiman, L. (2001). Random forests. Machine Learning 45(1), 5–32.",
    "Caruana et al., 2004": "Caruana, R., Niculescu-Mizil, A., Crew, G. and Ksikes, A. (2004). "
    "Ensemble selection from libraries of models. Proceedings of the 21st International "
    "Conference on Machine Learning.",
    "Chang and Lin, 2011": "Chang, C.-C. and Lin, C.-J. (2011). LIBSVM: a library for support "
    "vector machines. ACM Transactions on Intelligent Systems and Technology 2(3), 27.",
    "Demšar, 2006": "Demšar, J. (2006). Statistical comparisons of classifiers over multiple "
    "data sets. Journal of Machine Learning Research 7, 1–30.",
    "Fortin et al., 2012": "Fortin, F.-A., De Rainville, F.-M., Gardner, M.-A., Parizeau, M. and "
    "Gagné, C. (2012). DEAP: evolutionary algorithms made easy. Journal of Machine Learning "
    "Research 13, 2171–2175.",
    "Guo et al., 2017": "Guo, C., Pleiss, G., Sun, Y. and Weinberger, K. Q. (2017). On calibration "
    "of modern neural networks. Proceedings of the 34th International Conference on Machine "
    "Learning, 1321–1330.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics 6(2), 65–70.",
    "Huang et al., 2006": "Huang, G.-B., Zhu, Q.-Y. and Siew, C.-K. (2006). Extreme learning "
    "machine: theory and applications. Neurocomputing 70(1–3), 489–501.",
    "Jones et al., 1998": "Jones, D. R., Schonlau, M. and Welch, W. J. (1998). Efficient global "
    "optimization of expensive black-box functions. Journal of Global Optimization 13(4), 455–492.",
    "Lin et al., 2023": "Lin, Z. et al. (2023). Evolutionary-scale prediction of atomic-level "
    "protein structure with a language model. Science 379(6637), 1123–1130.",
    "McNemar, 1947": "McNemar, Q. (1947). Note on the sampling error of the difference between "
    "correlated proportions or percentages. Psychometrika 12(2), 153–157.",
    "Miranda, 2018": "Miranda, L. J. V. (2018). PySwarms, a research-toolkit for particle swarm "
    "optimization in Python. Journal of Open Source Software 3(21), doi:10.21105/joss.00433.",
    "Nadeau and Bengio, 2003": "Nadeau, C. and Bengio, Y. (2003). Inference for the "
    "generalization error. Machine Learning 52(3), 239–281.",
    "Pedregosa et al., 2011": "Pedregosa, F. et al. (2011). Scikit-learn: machine learning in "
    "Python. Journal of Machine Learning Research 12, 2825–2830.",
    "Wilson, 1927": "Wilson, E. B. (1927). Probable inference, the law of succession, and "
    "statistical inference. Journal of the American Statistical Association 22, 209–212.",
    "Wolpert, 1992": "Wolpert, D. H. (1992). Stacked generalization. Neural Networks 5(2), "
    "241–259.",
}
_ALGORITHMS = {
    "grid": "grid search",
    "portfolio": "hill climbing in the best families, within a fixed budget of estimated work",
    "random": "random search (Bergstra and Bengio, 2012)",
    "zoom": "successively refined grids",
    "ga": "a genetic algorithm with DEAP's operators (Fortin et al., 2012)",
    "pso": "particle swarm optimization with PySwarms' operators (Miranda, 2018)",
    "ga-pso": "a genetic algorithm (Fortin et al., 2012) with a particle swarm (Miranda, 2018)",
    "gp": "Bayesian optimization with a Gaussian process (Jones et al., 1998)",
    "tpe": "Optuna's tree-structured Parzen estimator (Akiba et al., 2019)",
}
_CITATIONS_BY_NAME = {
    "svm": "Chang and Lin, 2011",
    "random-forest": "Breiman, 2001",
    "esm2": "Lin et al., 2023",
    "scikit-learn": "Pedregosa et al., 2011",
} | dict.fromkeys(["elm", "op-elm", "v-elm", "vop-elm", "sae-elm"], "Huang et al., 2006")


def describe_methods(comparison: DatasetComparison) -> str:
    """Describe what ran on one data set, in the style of a paper's methods section."""
    versions = (
        _cite_name(name, f" {version}") for name, version in comparison.run.versions.items()
    )
    sentences = [
        *_describe_data(comparison),
        *_describe_models(comparison),
        *_describe_tuners(comparison),
        *_describe_validation(comparison),
        *_describe_statistics(comparison),
        f"Software: {', '.join(versions)}.",
    ]
    return " ".join(sentences)


def list_references(paragraphs: list[str]) -> list[str]:
    """Return the full reference of each citation in `paragraphs`."""
    text = " ".join(paragraphs)
    return [reference for citation, reference in _REFERENCES.items() if f"({citation})" in text]


def _cite_name(name: str, suffix: str = "") -> str:
    citation = _CITATIONS_BY_NAME.get(name)
    return f"{name}{suffix} ({citation})" if citation else f"{name}{suffix}"


def _describe_data(comparison: DatasetComparison) -> Iterator[str]:
    data = comparison.data
    size = pluralize_noun(len(comparison.targets), "sample")
    target = f"in {len(data.classes):,} classes" if data.classes else "with a continuous target"
    features = pluralize_noun(len(data.feature_names), "feature")
    set_names = join_names(map(_cite_name, data.feature_sets))
    if len(data.feature_sets) > 1:  # each model may use a different part of them
        features = f"features from {set_names}"
    elif data.feature_sets:
        features += f" from {set_names}"
    yield f"The data set {data.name} has {size} {target}, described by {features}."


def _describe_dimension(dimension: dict[str, Any]) -> str:
    name, kind = dimension["name"], dimension["kind"]
    if kind == "choice":
        values = format_list(map(format_param, dimension["choices"]), _MAX_ENTRIES, quoted=False)
        return f"{name} in {{{values}}}"
    if kind == "subset":
        return f"a subset of {pluralize_noun(dimension['n'], 'feature')}"
    low, high = format_param(dimension["low"]), format_param(dimension["high"])
    if kind == "log2":
        return f"log₂ {name} in [{low}, {high}]"
    return f"{name} in [{low}, {high}]" + (" on a log scale" if dimension.get("log") else "")


def _group_by_series(results: list[Result], of_models: bool) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        variant = result.model if of_models else result.tuner
        groups[variant.group_name or variant.name].append(result)
    return groups


def _describe_settings(variants: list[Variant]) -> str:
    """Describe the parameters that the variants share, and the values of those that vary."""
    first = variants[0]
    shared = {
        name: value
        for name, value in first.settings.items()
        if name not in first.variant_params and value is not None
    }
    parts = [format_params(shared)] if shared else []
    for name in first.variant_params:
        values = dict.fromkeys(format_param(variant.variant_params[name]) for variant in variants)
        parts.append(f"each {name} in {{{format_list(values, _MAX_ENTRIES, quoted=False)}}}")
    return f" with {', '.join(parts)}" if parts else ""


def _describe_models(comparison: DatasetComparison) -> Iterator[str]:
    groups = _group_by_series(comparison.results, of_models=True)
    for name, results in list(groups.items())[:_MAX_ENTRIES]:
        model = _cite_name(name) + _describe_settings([result.model for result in results])
        dimensions = results[0].model.dimensions
        if results[0].model.is_ensemble:
            families = dict.fromkeys(t.params["model"] for result in results for t in result.trials)
            names = join_names(map(_cite_name, families))
            yield f"The model {model} is an ensemble drawn from {names}."
            method = "greedy selection (Caruana et al., 2004)"
            method = "stacking (Wolpert, 1992)" if comparison.data.classes else method
            yield (
                "Each family was tuned, and the best candidates were weighted, or omitted, by "
                f"{method} on their out-of-fold predictions."
            )
            fold_counts = {len(t.folds.get("test_score", ())) for r in results for t in r.trials}
            if 0 < (count := max(fold_counts, default=0)) < (comparison.run.inner_fold_count or 0):
                yield f"To save time, its candidates were scored on {count} of the inner folds."
        elif dimensions:
            space = format_list(map(_describe_dimension, dimensions), _MAX_ENTRIES, False, " and ")
            yield f"The model {model} was tuned over {space}."
        else:
            yield f"The model {model} was not tuned."
    if len(groups) > _MAX_ENTRIES:
        remainder = pluralize_noun(len(groups) - _MAX_ENTRIES, "more model")
        yield f"The experiment file lists {remainder}."


def _describe_tuners(comparison: DatasetComparison) -> Iterator[str]:
    tuned_results = [result for result in comparison.results if result.is_tuned]
    groups = _group_by_series(tuned_results, of_models=False)
    for name, results in list(groups.items())[:_MAX_ENTRIES]:
        searches = [search for result in results for search in result.searches]
        methods = dict.fromkeys(search.method for search in searches)
        algorithms = " or ".join(_ALGORITHMS.get(method, method) for method in methods)
        counts = [len(search.trials) for search in searches]
        evaluations = pluralize_noun(max(counts), "candidate")
        if min(counts) < max(counts):
            evaluations = f"{min(counts):,} to {evaluations}"
        settings = _describe_settings([result.tuner for result in results])
        text = f"The tuner {name}{settings} evaluated {evaluations} per search, by {algorithms}"
        if any(result.full_grid_size for result in results):
            text += ", thinned to the budget"
        if pruned_count := sum(result.pruned_count for result in results):
            text += f"; {pruned_count:,} of {sum(counts):,} trials were pruned"
        yield f"{text}."


def _describe_validation(comparison: DatasetComparison) -> Iterator[str]:
    run = comparison.run
    if any(result.trials for result in comparison.results):
        folds = f"{run.inner_fold_count}-fold " if run.inner_fold_count else ""
        yield (
            f"Candidates were scored by {comparison.scorer.label} in {folds}cross-validation on "
            "the training samples, and the model with the best such score was selected."
        )
    if comparison.has_heldout:
        text = f"Held-out scores are from {describe_splits(comparison, comparison.tested_splits)}"
        is_nested = comparison.data.protocol != "test set"
        yield f"{text}, with the search repeated on each training set." if is_nested else f"{text}."
    elif len(comparison.splits) > 1:
        yield f"No samples were held out. Each search was repeated {len(comparison.splits)} times."
    else:
        yield "No samples were held out."
    if comparison.data.time_order == "forward":
        yield "Every model was trained only on samples that precede its test samples in time."
    elif comparison.data.time_order == "periods":
        yield "Samples were correlated in time, so each test fold was one contiguous period."
    elif groups := comparison.data.groups:
        yield (
            f"The samples form {pluralize_noun(len(set(groups)), 'group')}, "
            "which were the units for making the folds."
        )
    if comparison.data.classes and run.inner_fold_count:  # release 0.1.0 stored no fold count
        yield (
            "The selected model's class probabilities were calibrated on out-of-fold predictions "
            "(Guo et al., 2017)."
        )
    if run.seed is not None:
        yield f"The random seed was {run.seed}."


def _describe_statistics(comparison: DatasetComparison) -> Iterator[str]:
    chosen = comparison.chosen
    test = "a paired t-test over the repeats"
    estimator = "the corrected resampled t statistic (Nadeau and Bengio, 2003)"
    if comparison.has_one_test_set:
        units = "samples" if comparison.test_groups is None else "whole groups"
        estimator = f"the jackknife over {units} of the test set"
        test = f"a paired t-test on {estimator}"
        if comparison.run.scoring == "accuracy" and comparison.test_groups is None:
            test = "an exact McNemar test (McNemar, 1947), or a paired t-test if repeats differed"
    elif comparison.has_heldout:
        test = estimator
    if chosen and inference.compute_interval(comparison, chosen):
        text = f"The 95% confidence intervals use {estimator}"
        if comparison.scorer.is_percentage:
            text += ", and are at least as wide as the score interval (Wilson, 1927)"
        yield f"{text}."
        test = "the same statistic" if test == estimator else test
    if inference.compute_differences(comparison):
        yield f"Differences were tested with {test}."
        yield from inference.describe_corrections(comparison)
    if comparison.importances:
        yield "Feature importance was measured by permutation on held-out samples (Breiman, 2001)."
    if len(comparison.run.data) > 1 and len(comparison.results) > 1:
        yield "Methods were compared across data sets by rank tests (Demšar, 2006)."
