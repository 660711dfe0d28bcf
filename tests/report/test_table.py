import pytest

from hpopt.report.table import Column, Table


def test_to_latex_writes_booktabs_table():
    columns = [Column("Class"), Column("Recall", "{:.0%} ± 1".format)]
    assert Table("t", "Title", "Caption.", columns, [["a", 0.5]]).to_latex().splitlines() == [
        r"\begin{table}",
        r"\centering",
        r"\caption{Title. Caption.}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Class & Recall \\",
        r"\midrule",
        r"a & 50\% $\pm$ 1 \\",
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\alpha{x}", r"\textbackslash{}alpha\{x\}"),
        ("$a_b$ & 5% #1", r"\$a\_b\$ \& 5\% \#1"),
        ("[1] a--b\n\nc", "{[}1{]} a-{}-b  c"),
        ("β ≥ Ca²⁺ H₂", r"$\beta$ $\geq$ Ca$^2$$^+$ H$_2$"),
        ("<~^>", r"\textless{}\textasciitilde{}\textasciicircum{}\textgreater{}"),
    ],
)
def test_to_latex_escapes_text_in_cells_header_and_caption(text, expected):
    assert Table("t", text, text, [Column(text)], [[text]]).to_latex().count(expected) == 4


def test_to_latex_divides_long_table_into_pages():
    text = Table("t", "T", "", [Column("Row")], [[f"row {i}"] for i in range(80)]).to_latex()
    assert (text.count(r"\begin{table}"), text.count("continued"), text.count("row ")) == (3, 2, 80)
