"""Results as Markdown."""

import sys
from collections.abc import Iterable, Sequence

from .result import Result
from .row import Row

Results = Sequence[tuple[Row, Result]]


def markdown(results: Results) -> str:
    sections = (_rates, _ratios, _figures, _processes, _methods)
    return "\n".join(filter(None, (section(results) for section in sections)))


def say(progress: str) -> None:
    print(progress, file=sys.stderr)


def summary(result: Result) -> str:
    rate = {f"{result.unit}/s": result.rate} if result.count else {}
    return _listing(rate | result.figures)


def _rates(results: Results) -> str:
    return _table(
        "Rates, and the costs of one",
        "Row|Of|A second|p50 ms|p99 ms|CPU ms|Memory MB|Stored B|WAL B|Kafka B",
        (
            [
                *(row.name, it.unit, it.rate, it.p50_ms, it.p99_ms),
                *(sum(it.cpu_ms.values()), sum(it.memory_mb.values())),
                *(it.stored_bytes, it.wal_bytes, it.kafka_bytes),
            ]
            for row, it in results
            if it.count
        ),
    )


def _ratios(results: Results) -> str:
    by_name = {row.name: result for row, result in results}

    def times(more: float | None, less: float | None) -> str | None:
        return f"{more / less:.2f}x" if more and less else None

    return _table(
        "Ratios (above 1, the first row is the better)",
        "Row|Against|Rate|p50|p99|CPU|Stored",
        (
            [
                *(row.baseline, row.name, times(ours.rate, theirs.rate)),
                *(times(theirs.p50_ms, ours.p50_ms), times(theirs.p99_ms, ours.p99_ms)),
                times(sum(theirs.cpu_ms.values()), sum(ours.cpu_ms.values())),
                times(theirs.stored_bytes, ours.stored_bytes),
            ]
            for row, theirs in results
            if (ours := by_name.get(row.baseline))
        ),
    )


def _figures(results: Results) -> str:
    figures = ((row.name, *figure) for row, it in results for figure in it.figures.items())
    return _table("Other figures", "Row|Figure|Value", figures)


def _processes(results: Results) -> str:
    return _table(
        "By process",
        "Row|CPU ms for one|Not counted|Memory MB",
        (
            [row.name, _listing(it.cpu_ms), _listing(it.outside_cpu_ms), _listing(it.memory_mb)]
            for row, it in results
            if it.count
        ),
    )


def _methods(results: Results) -> str:
    return _table("What each row does", "Row|Work", ([row.name, row.about] for row, _ in results))


def _table(title: str, header: str, rows: Iterable[Sequence[str | float | None]]) -> str:
    columns, body = header.split("|"), [[_cell(cell) for cell in row] for row in rows]
    lines = ("| " + " | ".join(row) + " |\n" for row in [columns, ["---"] * len(columns), *body])
    return f"### {title}\n\n{''.join(lines)}" if body else ""


def _listing(values: dict[str, float]) -> str:
    return ", ".join(f"{name} {_cell(value)}" for name, value in values.items())


def _cell(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"
