"""Tables as LaTeX that pdfLaTeX compiles with the booktabs and graphicx packages."""

import re
from collections.abc import Iterator, Sequence
from itertools import batched

from hpopt.report.formats import truncate_text

_MAX_PAGE_ROWS = 35
_MAX_UNWRAPPED_LENGTH = 45
_MATH_SYMBOLS = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ±×≤≥≠≈→",
        """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma
        tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega
        pm times leq geq neq approx rightarrow""".split(),  # noqa: SIM905
        strict=True,
    )
)
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or they modify a preceding \\
    | {character: f"$\\{name}$" for character, name in _MATH_SYMBOLS.items()}
    | {old: f"$^{new}$" for old, new in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)}
    | {old: f"$_{new}$" for new, old in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": r"\textendash{}",
        "…": r"\ldots{}",
        "−": "$-$",
        "′": "$'$",
    }
)


def format_table(
    title: str, caption: str, is_numeric: Sequence[bool], header: list[str], rows: list[list[str]]
) -> Iterator[str]:
    """Yield the lines of one `table` environment per page, scaled down if it is too wide."""
    alignments = ""
    for index, is_right_aligned in enumerate(is_numeric):
        is_long = any(len(row[index]) > _MAX_UNWRAPPED_LENGTH for row in rows)
        alignments += "r" if is_right_aligned else "p{20em}" if is_long else "l"
    for index, page_rows in enumerate(batched(rows, _MAX_PAGE_ROWS, strict=False)):
        if index:
            yield r"\clearpage"  # LaTeX can defer only a few dozen floats
        text = f"{title}, continued." if index else f"{title}. {caption}"
        yield from (r"\begin{table}", r"\centering", rf"\caption{{{_escape_text(text)}}}")
        yield r"\smallskip"
        yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        yield rf"\begin{{tabular}}{{{alignments}}}"
        yield from (r"\toprule", _format_row(header), r"\midrule", *map(_format_row, page_rows))
        yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table}")


def _format_row(cells: list[str]) -> str:
    return " & ".join(map(_escape_text, cells)) + r" \\"


def _escape_text(text: str) -> str:
    escaped = truncate_text(text, len(text)).translate(_ESCAPES)
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would form a dash
