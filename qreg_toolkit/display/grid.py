"""A table of formatted cells, written as text, Markdown, HTML, LaTeX or CSV."""

from __future__ import annotations

import csv
import functools
import io
import itertools
import operator
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .text import Number, escape_csv, escape_html, escape_latex, escape_markdown, text_width

Cells = Sequence[Sequence[str]]

GAP = 3
# A longer label is wrapped, so that it cannot push the numbers off the page.
LABEL_WIDTH = 48
LATEX_LABEL_WIDTH = 32
# booktabs' rules are used if that package is loaded, and plain ones if not.
_LATEX_RULES = (
    r"\ifdefined\toprule\else\let\toprule\hline\let\midrule\hline\let\bottomrule\hline"
    r"\def\cmidrule(#1){\cline}\fi"
)
_LATEX_FIT = (
    r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    r"\makebox[\linewidth]{\usebox0}"
)
_BREAKS = r"[^_:,.(]{0,15}[_:,.(]|.{16}"
_HTML_RULE = "1px solid #999"
_ZEROS = str.maketrans("123456789", "0" * 9)


class Grid:
    """A table that aligns decimal points and keeps text as text in every format.

    Parameters
    ----------
    headings : rows of str
        In all rows but the last, equal neighbours merge into one cell.
    *sections : rows of str
        The body. A rule separates sections.
    n_labels : int
        The number of leading columns that label the rows.
    title : str
    aligned : bool
        Line up the decimal points in each column, instead of centring each number.
    """

    def __init__(
        self,
        headings: Cells,
        *sections: Cells,
        n_labels: int = 1,
        title: str = "",
        aligned: bool = True,
    ) -> None:
        self.headings, self.title = headings, title
        self.sections = [section for section in sections if section]
        self.n_labels, self.aligned = n_labels, aligned
        self.body = [row for section in sections for row in section]
        self.n_columns = len([*headings, *self.body][0])
        columns = [[row[j] for row in self.body] for j in range(self.n_columns)]
        self._flush_left = [
            j < n_labels or not any(isinstance(cell, Number) for cell in column)
            for j, column in enumerate(columns)
        ]
        self._padding = [_padding(set(map(_shape, column))) for column in columns]
        self._longest = [max(map(len, column), default=0) for column in columns]

    def _spans(self, level: int) -> list[tuple[int, int, str]]:
        """Return (first column, number of columns, text) for each cell of a heading row."""

        def key(j: int) -> Any:
            alone = j < self.n_labels or level == len(self.headings) - 1
            return j if alone else [row[j] for row in self.headings[: level + 1]]

        runs = (list(run) for _, run in itertools.groupby(range(self.n_columns), key))
        return [(run[0], len(run), self.headings[level][run[0]]) for run in runs]

    def _blanks(self, cell: str, column: int) -> list[str]:
        """Return the characters whose room, before and after a number, lines it up; else none."""
        aligned = self.aligned and not self._flush_left[column]
        return self._padding[column].get(_shape(cell), []) if aligned else []

    def text_lines(self, width: int = 0) -> list[str]:
        """Return the lines between the outer rules, spread to at least `width`."""
        sections = [list(self._text_rows(section)) for section in self.sections]
        rows = [*self.headings[-1:], *itertools.chain(*sections)]
        widths = [max(map(text_width, {row[j] for row in rows})) for j in range(self.n_columns)]
        groups = [self._spans(level) for level in range(len(self.headings) - 1)]
        for first, count, text in itertools.chain(*groups):
            lacking = text_width(text) - _extent(widths[first : first + count])
            for j in range(first, first + count):
                widths[j] += max(0, -(-lacking // count))
        growing = [j for j, left in enumerate(self._flush_left) if not left]
        spare = max(0, min(width - _extent(widths), 2 * GAP * len(growing)))
        for turn, j in enumerate(growing):
            widths[j] += (spare + turn) // len(growing)

        def line(row: Sequence[str]) -> str:
            return (" " * GAP).join(map(_pad, row, widths, self._flush_left))

        lines = []
        for spans in groups:
            extents = [(text, _extent(widths[j : j + count])) for j, count, text in spans]
            lines.append((" " * GAP).join(_pad(text, size, False) for text, size in extents))
            lines.append((" " * GAP).join(("-" if text else " ") * size for text, size in extents))
        lines += map(line, self.headings[-1:])
        for section in sections:
            lines += ["-" * max(width, _extent(widths))] * bool(lines) + list(map(line, section))
        return [line.rstrip() for line in lines]

    def _text_rows(self, section: Cells) -> Iterable[Sequence[str]]:
        """Return the rows with their numbers lined up, and extra rows for wrapped labels."""

        def pieces(cell: str, j: int) -> Sequence[str]:
            if not self._flush_left[j]:
                before, after = self._blanks(cell, j) or ["", ""]
                return (" " * len(before) + cell + " " * len(after),)
            if len(cell) <= LABEL_WIDTH and cell.isprintable():
                return (cell.rstrip(),)
            return textwrap.wrap(cell, LABEL_WIDTH, subsequent_indent="  ") or [""]

        for row in section:
            yield from itertools.zip_longest(*map(pieces, row, itertools.count()), fillvalue="")

    def as_text(self) -> str:
        """Return the table as plain text."""
        lines = self.text_lines()
        rule = "=" * max(map(text_width, lines))
        return "\n".join([*filter(None, [self.title]), rule, *lines, rule])

    def as_markdown(self) -> str:
        """Return a pipe table, whose one heading row joins those of this table."""
        heading = [", ".join(filter(None, column)) for column in zip(*self.headings, strict=True)]
        rows = [list(map(escape_markdown, row)) for row in [heading, *self.body]]
        widths = [max(3, *map(text_width, column)) for column in zip(*rows, strict=True)]
        rules = [
            ":".ljust(size - 1, "-") + ("-" if left else ":")
            for size, left in zip(widths, self._flush_left, strict=True)
        ]
        rows.insert(1, rules)
        return "\n".join(
            f"| {' | '.join(map(_pad, row, widths, self._flush_left))} |" for row in rows
        )

    def as_html(self) -> str:
        """Return the table as HTML that needs no style sheet."""

        def cell(tag: str, text: str, j: int, count: int = 1, group: bool = False) -> str:
            align = "left" if self._flush_left[j] and not group else "center"
            sides = [len(side) for side in self._blanks(text, j)] or [0, 0]
            style = f"text-align:{align};padding:2px {sides[1] + 1}ch 2px {sides[0] + 1}ch"
            if isinstance(text, Number):
                style += ";white-space:nowrap"
            if group and text:
                style += f";border-bottom:{_HTML_RULE}"
            span = f' colspan="{count}"' if count > 1 else ""
            return f'<{tag}{span} style="{style}">{escape_html(text)}</{tag}>'

        # The classes keep MathJax in a notebook from reading "$" as mathematics.
        lines = [
            '<table class="simpletable tex2jax_ignore mathjax_ignore" style="border-collapse:'
            f"collapse;font-variant-numeric:tabular-nums;margin:.6em 0;border-top:{_HTML_RULE};"
            f'border-bottom:{_HTML_RULE}">'
        ]
        if self.title:
            style = "caption-side:top;text-align:left;font-weight:bold;white-space:nowrap"
            lines.append(f'<caption style="{style}">{escape_html(self.title)}</caption>')
        if self.headings:
            lines.append("<thead>")
            for level in range(len(self.headings)):
                group = level < len(self.headings) - 1
                cells = [cell("th", text, j, n, group) for j, n, text in self._spans(level)]
                lines.append(f"<tr>{''.join(cells)}</tr>")
            lines.append("</thead>")
        for section in self.sections:
            lines.append(f'<tbody style="border-top:{_HTML_RULE}">')
            for row in section:
                cells = [cell("td", text, j) for j, text in enumerate(row)]
                lines.append(f"<tr>{''.join(cells)}</tr>")
            lines.append("</tbody>")
        return "\n".join([*lines, "</table>"])

    def as_latex_tabular(self, center: bool = False, note: str = "") -> str:
        """Return a ``tabular`` that needs no package, and uses booktabs if it is loaded.

        With `center`, a wide table shrinks to the line if graphicx is loaded.
        """
        share = 0.3 if self.headings else 0.6
        wrapped = [
            left and longest > LATEX_LABEL_WIDTH * share / 0.3
            for left, longest in zip(self._flush_left, self._longest, strict=True)
        ]
        columns = [
            rf"p{{{share}\linewidth}}" if wrap else "l" if left else "c"
            for wrap, left in zip(wrapped, self._flush_left, strict=True)
        ]

        def cell(text: str, j: int) -> str:
            if wrapped[j]:
                # A name too long for the column may break after its punctuation, or anywhere.
                pieces = re.sub(r"\S{20,}", lambda word: re.sub(_BREAKS, "\\g<0>\n", word[0]), text)
                return r"\raggedright " + r"\allowbreak{}".join(
                    map(escape_latex, pieces.split("\n"))
                )
            blanks = [
                side and rf"\phantom{{{escape_latex(Number(side))}}}"
                for side in self._blanks(text, j)
            ]
            return escape_latex(text).join(blanks or ["", ""])

        end = r" \tabularnewline" if wrapped[-1] else r" \\"
        lines = ["{" + _LATEX_RULES, rf"\begin{{tabular}}{{{''.join(columns)}}}"]
        if self.title:
            title = rf"\textbf{{{escape_latex(self.title)}}}"
            lines.append(rf"\multicolumn{{{self.n_columns}}}{{l}}{{{title}}} \\")
        lines.append(r"\toprule")
        for level in range(len(self.headings) - 1):
            spans = self._spans(level)
            cells = [rf"\multicolumn{{{n}}}{{c}}{{{escape_latex(text)}}}" for _, n, text in spans]
            lines.append(" & ".join(cells) + r" \\")
            lines.append("".join(rf"\cmidrule(lr){{{j + 1}-{j + n}}}" for j, n, t in spans if t))
        lines += [" & ".join(map(escape_latex, row)) + r" \\" for row in self.headings[-1:]]
        for number, section in enumerate(self.sections):
            lines += [r"\midrule"] * bool(number or self.headings)
            for row in section:
                lines.append(" & ".join(cell(text, j) for j, text in enumerate(row)) + end)
        lines.append(r"\bottomrule")
        if note:
            small = rf"\rlap{{\footnotesize {escape_latex(note)}}}"
            lines.append(rf"\multicolumn{{{self.n_columns}}}{{l}}{{{small}}}")
        lines.append(r"\end{tabular}}")
        if center:
            opening = r"\begin{center}\small\setlength{\tabcolsep}{4pt}\sbox0{%"
            lines = [opening, *lines[:-1], lines[-1] + "}%", _LATEX_FIT, r"\end{center}"]
        return "\n".join(lines)

    def as_csv(self) -> str:
        """Return the table as CSV, with numbers in full."""
        return csv_text([*([[self.title]] if self.title else []), *self.headings, *self.body])


def csv_text(rows: Cells) -> str:
    """Return rows as CSV in which a spreadsheet finds no formula."""
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(map(escape_csv, row) for row in rows)
    return stream.getvalue()


def html_notes(notes: Iterable[str]) -> list[str]:
    """Return one paragraph for each sentence under a table."""
    opening = '<p class="tex2jax_ignore mathjax_ignore" style="font-size:90%;margin:.3em 0">'
    return [f"{opening}{escape_html(note)}</p>" for note in notes]


def _shape(cell: str) -> str:
    """Return a number with 0 for each digit, and nothing for text."""
    return cell.translate(_ZEROS) if isinstance(cell, Number) else ""


def _padding(shapes: set[str]) -> dict[str, list[str]]:
    """Return the characters that each of a column's shapes lacks before and after its point.

    Text, NaN and numbers with an exponent are left out.
    """
    found = filter(None, (re.fullmatch(r"([^0]*0[0,]*)([^e]*)", shape) for shape in shapes))
    sides = {match[0]: list(map(Counter, match.groups())) for match in found}
    room = [functools.reduce(operator.or_, side) for side in zip(*sides.values(), strict=True)]
    return {
        shape: [
            "".join(sorted(lacking.elements(), key="-(<0,.)*%".find))
            for lacking in map(operator.sub, room, own)
        ]
        for shape, own in sides.items()
    }


def _extent(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)


def _pad(text: str, width: int, flush_left: bool) -> str:
    blank = " " * (width - text_width(text))
    return (
        text + blank if flush_left else blank[len(blank) // 2 :] + text + blank[: len(blank) // 2]
    )
