"""A report as HTML, and its tables as Markdown and LaTeX."""

import html
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from boltztune._text import printable
from boltztune.reports.blocks import Cell, TableBlock, as_cell

# The colon of a URL and the dot of "www." would make links.
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]|~$#@^{}]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    # After a line break, [ and * would be read as its options. The others form ligatures.
    | {char: "{" + char + "}" for char in "[]*-!?"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "▲": r"$\uparrow$",
        "▼": r"$\downarrow$",
        "–": "--",
    }
)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("boltztune.reports"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"as_cell": as_cell, "kind": lambda block: type(block).__name__}
    return environment


def to_markdown(tables: Iterable[TableBlock]) -> str:
    lines = []
    for table in tables:
        header, *rows = (
            f"| {' | '.join(_markdown_cell(as_cell(cell)) for cell in row)} |"
            for row in (table.header, *table.rows)
        )
        rule = "|:--" * table.n_labels + "|--:" * (len(table.header) - table.n_labels) + "|"
        lines += [f"### {_markdown(table.title)}", "", header, rule, *rows, ""]
        lines += [_markdown(table.note), ""] if table.note else []
    return "\n".join(lines)


def _markdown(text: str) -> str:
    return html.escape(_MARKDOWN_MARKS.sub(r"\\\g<0>", printable(text)), quote=False)


def _markdown_cell(cell: Cell) -> str:
    text = _markdown(cell.text)
    first = f"**{text.strip()}**" if cell.bold else text
    return f"{first} {_markdown(', '.join(cell.details))}".strip()


def to_latex(tables: Iterable[TableBlock]) -> str:
    lines = [r"% Needs \usepackage{graphicx}."]
    for table in tables:
        alignments = "l" * table.n_labels + "r" * (len(table.header) - table.n_labels)
        header, *rows = (
            " & ".join(map(_latex_cell, map(as_cell, row), alignments)) + r" \\"
            for row in (table.header, *table.rows)
        )
        lines += [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{_latex(f'{table.title}. {table.note}'.strip())}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignments}}}",
            *(r"\hline", header, r"\hline", *rows, r"\hline"),
            r"\end{tabular}}",
            r"\end{table}",
            "",
        ]
    return "\n".join(lines)


def _latex(text: str) -> str:
    # A lone hyphen is harmless, and names read better without its braces.
    return re.sub(r"\{-\}(?!\{-\})", "-", printable(text).translate(_LATEX))


def _latex_cell(cell: Cell, alignment: str) -> str:
    text = rf"\textbf{{{_latex(cell.text)}}}" if cell.bold else _latex(cell.text)
    if not cell.details:
        return text
    lines = r" \\ ".join([text, *(rf"\scriptsize {_latex(line)}" for line in cell.details)])
    return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}{lines}\end{{tabular}}"
