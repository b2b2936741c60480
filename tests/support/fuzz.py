"""Random bad input for formulas, `read_table` and `load`.

    python -m tests.support.fuzz SECONDS

Each fuzzer returns whether its input was accepted, and raises unless that or an error of ours
is the outcome. The command runs each for so many seconds, and prints the seeds that fail.
"""

import functools
import io
import json
import random
import sys
import tempfile
import time
import warnings
import zipfile
from pathlib import Path

import numpy as np

import qreg_toolkit as qt
from qreg_toolkit.design import Sample
from tests.saved.write import FOLDER, predictions
from tests.support.design import mixed_frame

COLUMNS = ["x", "z", "g", "k", "y", "`x`", "Q('z')", "."]
CONSTANTS = ["0", "1", "2", "4", "-1", "0.5", "1e308", "99999999999", "'a'", "None", "TRUE", "[]"]
FUNCTIONS = "I C factor relevel log sqrt exp poly bs ns cr cc te s center scale offset c".split()  # noqa: SIM905
FUNCTIONS += ["ifelse", "pmin", "mean", "Treatment", "np.abs", "x.clip", "g.isin", "as.numeric"]
KEYWORDS = "df degree knots k by levels contrast cyclic monotone penalty lower_bound raw".split()  # noqa: SIM905
OPERATORS = ["+", "+", "+", "-", "*", ":", "/", "^", "**", ">", "==", "|", "%in%", "@"]
SYMBOLS = [*"()[]{}`'\"\\~.,;:=#$!? \t\n\0é\u0301²\ud800", "Q(", "Q('\\N')", "_column0_", "_dot_"]
CELLS = ["", " ", "NA", "-", '"', "1,5", "1.234", "1e999", "(3)", "5%", "$", "١٢", "²", "9" * 30]
CELLS += ["inf", "nan", "true", "Total", "31.02.2024", "1/2/24", "0000-01-01", "9999-12-31"]
CELLS += ["2024-01-01 25:00", "2024-01-01T10:00+99", "3 Foo 2024", "sep=;", "\0", "\ufeff", "\n"]
OPTIONS = [{"sep": ";"}, {"sep": " "}, {"sep": "§"}, {"decimal": ","}, {"dayfirst": True}]
OPTIONS += [{"header": 2}, {"header": 99}, {"skip": [2]}, {"na_values": ["1"]}, {"sheet": 1}]
OPTIONS += [{"encoding": "utf-16"}, {"encoding": "latin-1"}, *[{}] * 12]
JSON_VALUES = [None, True, 0, -1, 3, 0.5, 10**12, "", "x", [], [1], {}, {"$array": ["none"]}]
SAVED = ["quantreg", "glm", "mean_variance", "mean_variance_loess", "local", "back_transformed"]

frame = functools.cache(mixed_frame)


def _expression(draw, depth):
    kind = draw.random() if depth else 0
    if kind < 0.4:
        return draw.choice(COLUMNS if draw.random() < 0.85 else CONSTANTS)
    if kind < 0.65:
        sides = _expression(draw, depth - 1), _expression(draw, depth - 1)
        return draw.choice(["{} {} {}", "({}{}{})"]).format(
            sides[0], draw.choice(OPERATORS), sides[1]
        )
    arguments = [_expression(draw, depth - 1)]
    for _ in range(draw.choice([0, 0, 1, 1, 2])):
        keyword = draw.choice(["", f"{draw.choice(KEYWORDS)}="])
        arguments.append(keyword + draw.choice(CONSTANTS + COLUMNS[:4]))
    return f"{draw.choice(FUNCTIONS)}({', '.join(arguments)})"


def _spliced(draw, content, pieces, count):
    for _ in range(count):
        start = draw.randrange(len(content) + 1)
        content = content[:start] + draw.choice(pieces) + content[start + draw.randrange(3) :]
    return content


def formulas(draw, folder):
    text = f"{_expression(draw, 1) if draw.random() < 0.15 else 'y'} ~ {_expression(draw, 3)}"
    text = _spliced(draw, text, SYMBOLS, draw.choice([0, 0, 0, 1, 2]))
    sample = Sample.from_formulas({"mean": text}, frame())
    for rows in sample.rows, sample.prepare(frame()[:3]):
        assert np.isfinite(rows.exog["mean"]).all(), text


def text_tables(draw, folder):
    table = frame()[: draw.choice([0, 1, 3, 12])].assign(day="2024-01-31")
    table = table.round(3).astype(object).iloc[:, draw.randrange(6) :]
    for _ in range(draw.randrange(4) * len(table) // 2):
        table.iloc[draw.randrange(len(table)), draw.randrange(table.shape[1])] = draw.choice(CELLS)
    text = table.to_csv(index=False, sep=draw.choice(",;\t|"), escapechar="\\")
    text = _spliced(draw, text, [*CELLS, *",;\t\r"], draw.choice([0, 0, 1, 5]))
    content = text.encode(draw.choice(["utf-8", "utf-8", "utf-16", "cp1252"]), "replace")
    content = _spliced(draw, content, [draw.randbytes(2)], draw.random() < 0.1)
    (folder / "table.csv").write_bytes(content)
    qt.read_table(folder / "table.csv", **draw.choice(OPTIONS))


@functools.cache
def _binary_table(suffix):
    content, table = io.BytesIO(), frame()[:8]
    (table.to_parquet if suffix == "parquet" else table.to_excel)(content)
    return content.getvalue()


def _rezipped(content, name, change):
    """Return an archive whose checksums are right, although one member has changed."""
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed, "w") as new:
        chosen = name(old.namelist())
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == chosen else old.read(member))
    return changed.getvalue()


def binary_tables(draw, folder):
    def damaged(content):
        return _spliced(draw, content, [b"", b"9", b"Z", b"-", draw.randbytes(1)], 1)

    suffix = draw.choice(["parquet", "xlsx"])
    content = bytearray(_binary_table(suffix))
    if suffix == "xlsx" and draw.random() < 0.7:
        content = _rezipped(content, lambda names: draw.choice(names[3:]), damaged)
    else:
        content[draw.randrange(len(content))] = draw.randrange(256)
    (folder / f"table.{suffix}").write_bytes(content)
    qt.read_table(folder / f"table.{suffix}")


def saved_results(draw, folder):
    def edited(text):
        node = manifest = json.loads(text)
        while True:
            key = draw.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (node[key] and isinstance(node[key], dict | list)) or draw.random() < 0.2:
                break
            node = node[key]
        node[key] = draw.choice(JSON_VALUES)
        if draw.random() < 0.2:
            del node[key]
        return json.dumps(manifest)

    original = FOLDER / f"{draw.choice(SAVED)}.qreg"
    content = original.read_bytes()
    if draw.random() < 0.7:
        content = _rezipped(content, lambda names: "model.json", edited)
    else:
        content = _rezipped(content, draw.choice, lambda part: _spliced(draw, part, [b"9"], 1))
    (folder / "model.qreg").write_bytes(content)
    found = predictions(qt.load(folder / "model.qreg"))
    np.testing.assert_array_equal(found, predictions(qt.load(original)))


FUZZERS = [formulas, text_tables, binary_tables, saved_results]


def is_accepted(fuzzer, seed, folder):
    try:
        with warnings.catch_warnings(action="ignore"):
            fuzzer(random.Random(seed), folder)
    except qt.QregError:
        return False
    return True


def main(seconds):
    for fuzzer in FUZZERS:
        end, seed, accepted, slowest = time.process_time() + seconds, 0, 0, (0.0, 0)
        with tempfile.TemporaryDirectory() as folder:
            while (began := time.process_time()) < end:
                try:
                    accepted += is_accepted(fuzzer, seed, Path(folder))
                except Exception as error:
                    print(f"{fuzzer.__name__}, seed {seed}: {error!r:.200}", flush=True)
                slowest, seed = max(slowest, (time.process_time() - began, seed)), seed + 1
        print(f"{fuzzer.__name__}: {seed:,} inputs, {accepted:,} accepted; (s, seed) {slowest}")


if __name__ == "__main__":
    main(float(sys.argv[1]))
