"""The report's sections. Each module's `build_section` yields its tables and charts."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from hpopt.report.charts import Element
from hpopt.report.comparison import Comparison, DatasetComparison
from hpopt.report.sections import (
    curves,
    failures,
    feature_importance,
    landscape,
    metrics,
    parameter_importance,
    per_class,
    progress,
    residuals,
    results,
    selected_features,
    sequence_identity,
    series,
)

type Sections[ComparisonType] = Mapping[
    str, Sequence[Callable[[ComparisonType], Iterable[Element]]]
]

_SEARCH_SECTIONS: Sections[Comparison] = {
    "Progress": [progress.build_section],
    "Landscape": [parameter_importance.build_section, landscape.build_section],
    "Selected features": [selected_features.build_section],
    "Failures": [failures.build_section],
}
_DATASET_SECTIONS: Sections[DatasetComparison] = {
    "Series": [series.build_section],  # its plots summarize a long table of results
    "Results": [results.build_section],
    "Metrics": [metrics.build_section, curves.build_section, residuals.build_section],
    "Classes": [per_class.build_section],
    "Sequence identity": [sequence_identity.build_section],
    "Feature importance": [feature_importance.build_section],
}


def _build_sections[ComparisonType](
    sections: Sections[ComparisonType], comparison: ComparisonType
) -> dict[str, list[Element]]:
    return {
        title: [element for build in builders for element in build(comparison)]
        for title, builders in sections.items()
    }


def build_dataset_sections(comparison: DatasetComparison) -> dict[str, list[Element]]:
    heldout_sections = _build_sections(_DATASET_SECTIONS, comparison)
    return heldout_sections | _build_sections(_SEARCH_SECTIONS, comparison)


def build_library_sections(comparison: Comparison) -> dict[str, list[Element]]:
    sections = _build_sections(_SEARCH_SECTIONS, comparison)
    return {"Results": list(results.build_library_section(comparison)), **sections}
