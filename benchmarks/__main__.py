"""Run the benchmarks of some areas, and print or record a table for each."""

import argparse
import importlib
import re
from collections.abc import Iterator
from pathlib import Path

from .harness import Timing

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "benchmarks.md"
AREAS = sorted(path.stem.removeprefix("time_") for path in FOLDER.glob("time_*.py"))


def table_lines(timings: Iterator[Timing | str]) -> Iterator[str]:
    """Yield a Markdown table as its rows are measured; remarks, given as text, follow it."""
    yield "| Work | Ours (s) | Peer | Peer (s) | Ratio | Target |"
    yield "|---|--:|---|--:|--:|--:|"
    for row in timings:
        if isinstance(row, str):
            yield f"\n{row}"
            continue
        missed = row.target is not None and row.ratio < row.target
        target = f"{row.target:g}×{' (missed)' * missed}" if row.target else ""
        yield (
            f"| {row.work} | {row.seconds:.3g} | {row.peer} | {row.peer_seconds:.3g} "
            f"| {row.ratio:{'.1f' if row.ratio >= 1 else '.2g'}}× | {target} |"
        )


def record(area: str, table: str) -> None:
    """Replace the area's table on the benchmarks page."""
    start, end = f"<!-- {area} -->", f"<!-- /{area} -->"
    page, found = re.subn(
        f"{start}.*{end}", lambda _: f"{start}\n\n{table}\n\n{end}", PAGE.read_text(), flags=re.S
    )
    if not found:
        raise SystemExit(f"{PAGE.name} has no place marked {start} … {end}")
    PAGE.write_text(page)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=f"any of: {', '.join(AREAS)}")
    parser.add_argument("--record", action="store_true", help="rewrite docs/benchmarks.md")
    arguments = parser.parse_args()
    for area in arguments.areas:
        print(f"\n## {area}\n")
        lines = []
        for line in table_lines(importlib.import_module(f"benchmarks.time_{area}").measure()):
            print(line, flush=True)
            lines.append(line)
        if arguments.record:
            record(area, "\n".join(lines))


if __name__ == "__main__":
    main()
