"""The manual's examples run, and its links resolve."""

import doctest
import re
import sys
import types
from importlib import import_module
from pathlib import Path

import pytest

from hpopt.experiment.loading import read_experiment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("results/README.md")]
DOCTEST_MODULES = [p for p in sorted(ROOT.glob("hpopt/**/*.py")) if ">>> " in p.read_text("utf-8")]


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_manual_page_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    for code in find_code_blocks(page, "python"):
        exec(compile(code, str(page), "exec"), vars(module))
    for text in find_code_blocks(page, "yaml"):
        Path("example.yaml").write_text(text, encoding="utf-8")
        assert read_experiment(Path("example.yaml")).spec.data
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("path", DOCTEST_MODULES, ids=lambda path: path.stem)
def test_docstring_examples_pass(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted
    assert not failed
