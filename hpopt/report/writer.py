"""Write a report's page, tables and figures, and delete the stale files of an earlier report."""

from collections.abc import Iterable
from pathlib import Path

from hpopt.report import page
from hpopt.report.charts import Element
from hpopt.report.comparison import Comparison, build_comparisons
from hpopt.report.drawing.plots import build_scene
from hpopt.report.drawing.svg import render_svg
from hpopt.report.ranking import rank_methods
from hpopt.report.sections import across_datasets, build_dataset_sections, build_library_sections
from hpopt.report.table import Table
from hpopt.store.records import RunRecord
from hpopt.utils.files import write_text
from hpopt.utils.text import make_slug

_MANIFEST_NAME = ".report-files"  # lists the report's files, so that no user file is deleted


class _ReportFiles:
    """The contents of tables/ and figures/, by relative path."""

    def __init__(self) -> None:
        self._contents: dict[str, str] = {}

    def add_elements(
        self, elements: Iterable[Element], prefix: str = ""
    ) -> list[page.SavedElement]:
        """Add the files of each element under a safe and unique name."""
        saved = []
        for element in elements:
            if isinstance(element, Table):
                directory = "tables"
                contents = {
                    "csv": element.to_csv(),
                    "md": element.to_markdown(),
                    "tex": element.to_latex(),
                }
            else:
                directory = "figures"
                contents = {"svg": render_svg(build_scene(element.plot))}
            stem = base_stem = f"{directory}/{make_slug((prefix + element.name).lower())}"
            duplicate_number = 1
            while any(f"{stem}.{suffix}" in self._contents for suffix in contents):
                duplicate_number += 1
                stem = f"{base_stem}-{duplicate_number}"
            self._contents |= {f"{stem}.{suffix}": text for suffix, text in contents.items()}
            saved.append(page.SavedElement(element, stem, contents.get("svg")))
        return saved

    def write_with_page(self, html: str, output_directory: Path) -> Path:
        manifest = output_directory / _MANIFEST_NAME
        previous_names = set(manifest.read_text("utf-8").splitlines() if manifest.exists() else [])
        for path in [*output_directory.glob("tables/*"), *output_directory.glob("figures/*")]:
            name = path.relative_to(output_directory).as_posix()
            if name in previous_names and name not in self._contents:
                path.unlink(missing_ok=True)
        write_text(manifest, "".join(f"{name}\n" for name in self._contents))
        for name, text in self._contents.items():
            write_text(output_directory / name, text)
        write_text(output_directory / "report.html", html)
        return output_directory / "report.html"


def write_run_report(run: RunRecord, output_directory: Path) -> Path:
    files = _ReportFiles()
    comparisons = build_comparisons(run)
    ranking = rank_methods(comparisons)
    overall_elements = []
    if ranking:
        overall_elements = files.add_elements(across_datasets.build_section(comparisons, ranking))
    sections_by_dataset = {}
    for comparison in comparisons:
        prefix = f"{comparison.data.name}-" if len(comparisons) > 1 else ""
        sections_by_dataset[comparison] = {
            title: files.add_elements(elements, prefix)
            for title, elements in build_dataset_sections(comparison).items()
        }
    html = page.render_run_page(run, ranking, overall_elements, sections_by_dataset)
    return files.write_with_page(html, output_directory)


def write_library_report(comparison: Comparison, output_directory: Path) -> Path:
    files = _ReportFiles()
    sections = {
        title: files.add_elements(elements)
        for title, elements in build_library_sections(comparison).items()
    }
    return files.write_with_page(page.render_library_page(comparison, sections), output_directory)
