"""Statistics, tables, figures and the HTML report."""

lazy from pathlib import Path
lazy from typing import Any

lazy from matplotlib.figure import Figure

lazy from hpopt.report import page, writer
lazy from hpopt.report.charts import Chart, Element
lazy from hpopt.report.drawing.matplotlib_figure import draw_figure
lazy from hpopt.report.drawing.plots import build_scene
lazy from hpopt.report.library_results import build_library_comparison
lazy from hpopt.report.sections import build_library_sections
lazy from hpopt.report.table import Table
lazy from hpopt.store.records import RunRecord

__all__ = ["Table", "figures", "render_html_summary", "tables", "write_report"]


def write_report(search: Any, output_directory: str | Path) -> Path:
    """Write report.html, tables/ and figures/.

    Parameters
    ----------
    search : fitted SearchCV, result of maximize or minimize, or RunRecord
    output_directory : str or Path

    Returns
    -------
    Path
        The path of report.html.
    """
    if isinstance(search, RunRecord):
        return writer.write_run_report(search, Path(output_directory))
    return writer.write_library_report(build_library_comparison(search), Path(output_directory))


def tables(search: Any) -> dict[str, Table]:
    """Build the report's tables for a search.

    Parameters
    ----------
    search : fitted SearchCV, or result of maximize or minimize

    Returns
    -------
    dict of str to Table
    """
    return {table.name: table for table in _build_elements(search) if isinstance(table, Table)}


def figures(search: Any) -> dict[str, Figure]:
    """Draw the report's figures for a search.

    Parameters
    ----------
    search : fitted SearchCV, or result of maximize or minimize

    Returns
    -------
    dict of str to matplotlib.figure.Figure
        The figures are not registered with pyplot.
    """
    charts = [chart for chart in _build_elements(search) if isinstance(chart, Chart)]
    return {chart.name: draw_figure(build_scene(chart.plot), chart.title) for chart in charts}


def render_html_summary(search: Any) -> str:
    """Summarize a search for display in a notebook, without drawing anything.

    Parameters
    ----------
    search : fitted SearchCV, or result of maximize or minimize

    Returns
    -------
    str
        An HTML fragment in which all text is escaped.
    """
    return page.render_library_summary(build_library_comparison(search))


def _build_elements(search: Any) -> list[Element]:
    sections = build_library_sections(build_library_comparison(search))
    return [element for elements in sections.values() for element in elements]
