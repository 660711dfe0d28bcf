"""How often feature selection selected each feature."""

from collections import Counter
from collections.abc import Iterator

from hpopt.report.charts import Chart, Dot, DotPlot, Element
from hpopt.report.comparison import Comparison, Result, sort_by_tuning_score
from hpopt.report.formats import PERCENT_FORMATTER
from hpopt.report.table import Column, Layout, Table
from hpopt.utils.text import format_count, pluralize_noun

_MAX_RESULTS = 24
_MAX_PLOTTED_FEATURES = 25


def build_section(comparison: Comparison) -> Iterator[Element]:
    results = sort_by_tuning_score(result for result in comparison.results if result.subset_names)
    for rank, result in enumerate(results[:_MAX_RESULTS]):
        yield from _build_elements(result, comparison.feature_names, with_chart=rank == 0)


def _build_elements(
    result: Result, feature_names: list[str], with_chart: bool
) -> Iterator[Element]:
    param_name = result.subset_names[0]
    searches = [search for search in result.searches if param_name in search.best_params]
    searches = [search for search in searches if search.heldout] or searches
    if not searches:
        return
    counts = Counter(index for search in searches for index in search.best_params[param_name])
    final_params = result.final_search.best_params if result.final_search else {}
    final_indices = set(final_params.get(param_name, ()))
    order = sorted(range(len(feature_names)), key=lambda i: (-counts[i], i not in final_indices))
    fractions = {index: counts[index] / len(searches) for index in order}
    name = f"features-{result.label}"
    title = f"Features selected by {result.label}"
    if with_chart:
        dots = [
            Dot(feature_names[index], fraction, (0, fraction), index not in final_indices)
            for index, fraction in fractions.items()
        ]
        plot = DotPlot("Searches that selected it", dots[:_MAX_PLOTTED_FEATURES], True)
        caption = "The most frequently selected features. Filled dots are in the final model."
        yield Chart(name, title, caption, plot)
    columns = [
        Column("Feature"),
        Column("Times selected", format_count),
        Column("Fraction", PERCENT_FORMATTER.format_score),
        Column("In the final model"),
    ]
    rows = [
        [feature_names[index], counts[index], fraction, "yes" if index in final_indices else "no"]
        for index, fraction in fractions.items()
    ]
    caption = (
        f"Over {pluralize_noun(len(searches), 'search')}. An uninformative feature is often "
        "selected by chance, so rely only on those that nearly every search selects."
    )
    is_beside_chart = with_chart and len(rows) <= _MAX_PLOTTED_FEATURES
    layout: Layout = "half_width" if is_beside_chart else "collapsed"
    yield Table(name, title, caption, columns, rows, layout)
