import csv
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import escape
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from hpopt.report import page, write_report
from hpopt.store.records import Variant
from support.run_records import SVM, expand_series, inject_failures, make_run

MARKUP_NAMES = ["<b>x</b>", "$a_b$", "=1+1", "_x", "a|b", "$\\oops$", "酵素"]
LAYOUT_PROBE = """<iframe src="report.html" style="width: 360px"></iframe><script>
onload = () => {
  const page = frames[0].document, images = [...page.images];
  document.title = [
    images.length, images.filter(image => image.naturalWidth > 0).length,
    page.querySelectorAll("b").length,
    page.documentElement.scrollWidth - page.documentElement.clientWidth,
  ].join(" ");
};
</script>"""


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    """A report in which every name from the user contains markup."""
    subset = {"name": "columns", "kind": "subset", "n": len(MARKUP_NAMES)}
    model = Variant("../<b>x</b>", dimensions=[*SVM.dimensions, subset])
    run = make_run(
        [model],
        MARKUP_NAMES[:4],
        classes=MARKUP_NAMES,
        data_names=["<b>x</b>"],
        feature_names=MARKUP_NAMES,
    )
    run = replace(run, name=MARKUP_NAMES[0], spec=MARKUP_NAMES[0])
    return write_report(run, tmp_path_factory.mktemp("run")).parent


def read_svg_texts(directory, pattern):
    (path,) = directory.glob(f"figures/{pattern}.svg")
    return {text.text for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def test_write_report_escapes_names_in_html(report_directory):
    html = (report_directory / "report.html").read_text("utf-8")
    assert "<b>" not in html
    assert all(f"<td>{escape(name)}</td>" in html for name in MARKUP_NAMES)


def test_write_report_keeps_names_literal_in_plots(report_directory):
    assert read_svg_texts(report_directory, "confusion") >= set(MARKUP_NAMES)
    assert read_svg_texts(report_directory, "progress-*-seconds") >= set(MARKUP_NAMES[:4])
    assert read_svg_texts(report_directory, "features-*") >= set(MARKUP_NAMES)


def test_write_report_escapes_formulas_in_csv(report_directory):
    with (report_directory / "tables/confusion.csv").open(encoding="utf-8-sig") as stream:
        header, *rows = csv.reader(stream)
    expected = [name.replace("=", "'=") for name in MARKUP_NAMES]
    assert header[1:] == [row[0] for row in rows] == expected


def test_write_report_escapes_names_in_markdown(report_directory):
    markdown = (report_directory / "tables/classes.md").read_text("utf-8")
    for name in (r"\<b\>x\</b\>", r"\$a_b\$", r"\_x", r"a\|b"):
        assert f"| {name} |" in markdown


def test_write_report_embeds_images_and_links_only_to_existing_files(report_directory):
    html = (report_directory / "report.html").read_text("utf-8")
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)', html))
    links = re.findall(r'href="([^"#]+)', html)
    assert links
    assert all((report_directory / unquote(link)).is_file() for link in links)


def test_write_report_writes_only_documented_paths(report_directory):
    names = {path.name for path in report_directory.iterdir()}
    assert names == {".report-files", "report.html", "tables", "figures"}


def test_write_report_deletes_only_its_own_stale_files(tmp_path):
    models = [Variant("a"), Variant("A")]
    run = make_run(models, ["auto"], data_names=["x", "y"], n_splits=2, n_samples=30)
    write_report(run, tmp_path)
    table_names = {path.name for path in tmp_path.glob("tables/*")}
    assert {"x-classes-a.csv", "x-classes-a-2.csv", "ranks.csv"} < table_names
    (tmp_path / "figures/user.svg").write_text("<svg/>")
    html = write_report(replace(run, searches=[], baselines=[]), tmp_path).read_text("utf-8")
    assert "unfinished: 0 of 12 searches" in html
    assert [path.name for path in tmp_path.glob("*/*")] == ["user.svg"]


def test_write_report_is_deterministic(tmp_path):
    run = replace(inject_failures(make_run(tuners=["ga"])), scoring="f1_macro")
    first, second = (write_report(run, tmp_path / name).read_bytes() for name in "ab")
    assert first == second
    assert b"C must be positive" in first


def test_write_report_keeps_page_of_large_run_under_3_mb(tmp_path):
    models = expand_series("svm", SVM.dimensions, seed=range(300))
    run = make_run(models, ["ga"], n_splits=2, n_samples=30)
    trials = make_run([SVM], ["ga"], "none", n_splits=1, n_trials=20_000).searches[0].trials
    searches = [
        replace(search, trials=trials * 5, tuning_score=0.99)
        if search.model == models[0].name
        else search
        for search in run.searches
    ]
    assert write_report(replace(run, searches=searches), tmp_path).stat().st_size < 3_000_000
    assert (tmp_path / "tables/results.csv").read_text("utf-8").count("\n") == 1 + 300 + 301


def test_write_report_saves_figures_that_exceed_page_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_ELEMENT_BYTES", 5000)
    html = write_report(make_run([Variant("a")], ["auto"]), tmp_path).read_text("utf-8")
    assert "<img" not in html
    assert "exceed the size limit" in html
    assert (tmp_path / "figures/confusion.svg").exists()


def test_write_report_page_fits_phone_width_in_chromium(report_directory, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        assert not os.environ.get("HPOPT_REQUIRE_BROWSER"), "Chromium is not on PATH"
        pytest.skip("Chromium is not on PATH")
    shutil.copy(report_directory / "report.html", tmp_path)
    (tmp_path / "probe.html").write_text(LAYOUT_PROBE)
    command = [
        *(browser, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *("--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"),
        *(["--no-sandbox"] if sys.platform != "win32" and os.geteuid() == 0 else []),
        *("--dump-dom", (tmp_path / "probe.html").as_uri()),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout
    figure_count = len(list(report_directory.glob("figures/*.svg")))
    assert f"<title>{figure_count} {figure_count} 0 0</title>" in dom
