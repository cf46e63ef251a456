"""The command line: prepares, enters a network namespace, and runs the rows in turn."""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

from . import BENCH, ROOT, isolation, report, services, stage
from .checks import Failure
from .report import say
from .result import Result
from .row import Row
from .rows import GROUPS, select, standard

BUILT_HERE = {"sagamill", "ledger", "competition"}


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def parse() -> tuple[argparse.Namespace, list[Row]]:
    groups = (f"  {name}: {' '.join(it.name for it in rows)}" for name, rows in GROUPS.items())
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measures Sagamill and its peers on real services, and prints Markdown.",
        epilog="groups and their rows:\n" + "\n".join(groups),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", default=["default"], metavar="ROW|GROUP")
    add("--skip", action="append", default=[], metavar="ROW|GROUP", help="leave this out")
    add("--seconds", type=positive, default=10, metavar="N", help="measuring time of a row (10)")
    add("--scale", type=positive, default=1, metavar="X", help="multiply fixed sizes by X (1)")
    add("--json", type=Path, metavar="FILE", help="also write the results here, after each row")
    add("--binaries", type=Path, metavar="DIR", help="use this target/release and build none")
    arguments = parser.parse_args()
    try:
        skipped = select(arguments.skip)
        return arguments, [row for row in select(arguments.names) if row not in skipped]
    except KeyError as unknown:
        parser.error(f"there is no row or group {unknown}; --help lists them")


def prepare(rows: list[Row], cache: Path, build: bool) -> None:
    needs = {need for row in rows for need in row.needs} - (set() if build else BUILT_HERE)
    if subprocess.run([BENCH / "prepare", cache, "services", *sorted(needs)]).returncode:
        sys.exit("Could not install or build what these rows need. --skip leaves a row out.")


def run(rows: list[Row], options: stage.Options, json_file: Path | None) -> bool:
    results: list[tuple[Row, Result]] = []
    failures: dict[str, str] = {}
    with services.running() as shared:
        if any("sagamill" in row.needs for row in rows):
            say("Warming up Kafka's JVM")
            with stage.fresh(options, shared) as warming:
                standard.warm_kafka(warming)
        for row in rows:
            began = time.monotonic()
            try:
                with stage.fresh(options, shared) as fresh:
                    result = row.measure(fresh)
                results.append((row, result))
                say(f"{row.name} ({time.monotonic() - began:.0f} s): {report.summary(result)}")
            except Failure as failure:
                failures[row.name] = str(failure)
                say(f"{row.name} FAILED: {failure}")
            if json_file:
                found = {row.name: asdict(result) for row, result in results}
                json_file.write_text(json.dumps({"rows": found, "failed": failures}, indent=2))
    cores = len(os.sched_getaffinity(0))
    print(f"{cores} cores, {options.seconds:g} s a row, sizes times {options.scale:g}.\n")
    print(report.markdown(results))
    for name, problem in failures.items():
        print(f"**{name} FAILED**: {problem.splitlines()[0]}\n")
    return not failures


def main() -> None:
    arguments, rows = parse()
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "sagamill/bench"
    # Some peers call home whatever their settings say.
    isolation.enter(lambda: prepare(rows, cache, build=not arguments.binaries))
    binaries = (arguments.binaries or ROOT / "target/release").resolve()
    options = stage.Options(arguments.seconds, arguments.scale, binaries, cache)
    try:
        sys.exit(0 if run(rows, options, arguments.json) else 1)
    except Failure as failure:
        sys.exit(f"FAILED: {failure}")


main()
