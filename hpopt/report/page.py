"""Render the report as one self-contained HTML file."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hpopt.report import inference, summary_text
from hpopt.report.charts import Element
from hpopt.report.comparison import Comparison, DatasetComparison
from hpopt.report.formats import format_param, truncate_text
from hpopt.report.methods_text import describe_methods, list_references
from hpopt.report.ranking import Ranking
from hpopt.report.table import Table
from hpopt.store.records import RunRecord

MAX_TABLE_ROWS = 120
MAX_ELEMENT_BYTES = 2_300_000  # with the text and the experiment, the page stays under 3 MB
_MAX_SPEC_LENGTH = 40_000

_TEMPLATES = Environment(
    loader=PackageLoader("hpopt.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class SavedElement:
    element: Element
    stem: str
    """The path in the output directory, without its suffix."""
    svg: str | None


type SavedSections = dict[str, list[SavedElement]]


class _Tile(NamedTuple):
    label: str
    value: str
    note: str


@dataclass(frozen=True)
class _Article:
    """The part of the page that is about one data set or one library search."""

    title: str
    sentences: list[str]
    sections: dict[str, Any]
    tiles: Sequence[_Tile] = ()
    caveats: Sequence[str] = ()
    details: Sequence[str] = ()
    """Sentences that follow the caveats."""
    methods: str = ""
    notes: Sequence[str] = ()
    overview: str = ""
    """Its entry at the top of a page with several data sets."""


def render_run_page(
    run: RunRecord,
    ranking: Ranking | None,
    overall_elements: list[SavedElement],
    sections_by_dataset: dict[DatasetComparison, SavedSections],
) -> str:
    max_bytes = MAX_ELEMENT_BYTES // max(1, len(sections_by_dataset) + bool(overall_elements))
    articles = [
        _Article(
            comparison.data.name,
            summary_text.describe_results(comparison),
            _render_sections(sections, max_bytes),
            list(_build_tiles(comparison)),
            list(summary_text.describe_caveats(comparison)),
            [*summary_text.describe_tests(comparison), *summary_text.describe_warnings(comparison)],
            describe_methods(comparison),
            list(_collect_notes(comparison, sections)),
            summary_text.describe_overview(comparison),
        )
        for comparison, sections in sections_by_dataset.items()
    ]
    return _TEMPLATES.get_template("page.html").render(
        title=run.name,
        run=run,
        spec=run.spec[:_MAX_SPEC_LENGTH] + ("\n…" if len(run.spec) > _MAX_SPEC_LENGTH else ""),
        notices=summary_text.describe_progress(run),
        ranking_sentences=list(summary_text.describe_ranking(ranking)),
        overall_section=_render_sections({"": overall_elements}, max_bytes).get(""),
        articles=articles,
        references=list_references([article.methods for article in articles]),
    )


def render_library_page(comparison: Comparison, sections: SavedSections) -> str:
    title = comparison.results[0].label
    sentences = list(summary_text.describe_library_search(comparison))
    article = _Article(title, sentences, _render_sections(sections, MAX_ELEMENT_BYTES))
    template = _TEMPLATES.get_template("page.html")
    return template.render(title=title, run=None, notices=[], articles=[article])


def render_library_summary(comparison: Comparison) -> str:
    params = list(comparison.results[0].searches[0].best_params.items())[:MAX_TABLE_ROWS]
    return _TEMPLATES.get_template("summary.html").render(
        sentences=summary_text.describe_library_search(comparison),
        params=[(name, truncate_text(format_param(value), 200)) for name, value in params],
    )


def _render_sections(sections: SavedSections, remaining_bytes: int) -> dict[str, Any]:
    """Render each section's elements, and count those that exceed `remaining_bytes`."""
    macros: Any = _TEMPLATES.get_template("elements.html").module
    rendered = {}
    for title, saved_elements in sections.items():
        blocks = []
        omitted_count = 0
        for saved in saved_elements:
            if isinstance(saved.element, Table) and saved.element.layout == "file_only":
                continue
            if saved.svg is None:
                block = Markup(macros.render_table(saved.element, saved.stem, MAX_TABLE_ROWS))
            else:
                encoded_svg = b64encode(saved.svg.encode()).decode()
                block = Markup(macros.render_chart(saved.element, saved.stem, encoded_svg))
            if (size := len(block.encode())) <= remaining_bytes:
                remaining_bytes -= size
                blocks.append(block)
            else:
                omitted_count += 1
        if blocks or omitted_count:
            rendered[title] = {"blocks": blocks, "omitted_count": omitted_count}
    return rendered


def _collect_notes(comparison: DatasetComparison, sections: SavedSections) -> Iterator[str]:
    yield from comparison.data.notes
    # The caption of the table of differences has the same text.
    has_differences = any(saved.element.name == "differences" for saved in sections["Results"])
    if comparison.has_heldout and not has_differences:
        yield inference.describe_coverage(comparison)
    if comparison.results and not sections["Failures"]:
        yield "No trial failed, and none was marked as unconverged."


def _build_tiles(comparison: DatasetComparison) -> Iterator[_Tile]:
    chosen = comparison.chosen
    if chosen is None:
        return
    formatter = comparison.formatter
    if chosen.heldout_score is not None:
        interval = inference.compute_interval(comparison, chosen)
        note = f"95% interval {formatter.format_interval(interval)}" if interval else chosen.label
        yield _Tile(comparison.score_label, formatter.format_score(chosen.heldout_score), note)
    if chosen.tuning_score is not None:
        score = formatter.format_score(chosen.tuning_score)
        yield _Tile("Tuning score", score, "inner folds, biased upward")
    for baseline in comparison.get_baselines(chosen):
        if baseline.score:
            note = f"{baseline.model_name} with its defaults" if baseline.model_name else "baseline"
            yield _Tile(baseline.title, formatter.format_score(baseline.score.mean), note)
