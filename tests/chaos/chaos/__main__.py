"""The command line: prepares, enters a network namespace, and runs the tests in turn."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

from harness import ROOT, isolation
from harness.checks import Failure

from .contest import trial
from .contest.sabotage import SABOTAGES
from .rig import servers, world
from .scenarios import QUICK, SLOW, Scenario, name_of

SCENARIOS = {name_of(scenario): scenario for scenario in QUICK + SLOW}
NAMES = {
    "short": "chaos and the quick scenarios, in a debug build.",
    "long": "long-chaos, sabotage and every scenario, in a release build.",
    "chaos": "Every process is killed, paused and cut off once, under load. Seed 1.",
    "long-chaos": "At least 34,000 runs and 68 faults for each seed. Seeds 1, 2 and 3.",
    "sabotage": "chaos with each --break in turn. Passes if the checks notice.",
} | {name: str(scenario.__doc__) for name, scenario in SCENARIOS.items()}
FORMS = {"short": ["chaos", *map(name_of, QUICK)], "long": ["long-chaos", "sabotage", *SCENARIOS]}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/chaos/run",
        description="Breaks real processes under load, and checks that nothing is lost.",
        epilog="names:\n" + "\n".join(f"  {name:20}{about}" for name, about in NAMES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="what to run (short; with --break, chaos)")
    add("--seed", type=int, nargs="+", action="extend", metavar="N", help="for the chaos runs")
    add(
        "--break", dest="broken", choices=SABOTAGES, help="sabotage the chaos runs, which must fail"
    )
    add("--binaries", type=Path, metavar="DIR", help="use this target/release and build none")
    add("--logs", type=Path, metavar="DIR", help="a new folder (target/chaos/logs, replaced)")
    arguments = parser.parse_args()
    arguments.names = arguments.names or ["chaos" if arguments.broken else "short"]
    if unknown := [name for name in arguments.names if name not in NAMES]:
        parser.error(f"there is no test {unknown[0]}; --help lists them")
    if arguments.logs and arguments.logs.exists():
        parser.error(f"{arguments.logs} exists already")
    return arguments


def choose(arguments: argparse.Namespace) -> dict[str, Scenario]:
    tests: dict[str, Scenario] = {}
    for name in (name for form in arguments.names for name in FORMS.get(form, [form])):
        if name in SCENARIOS:
            tests[name] = SCENARIOS[name]
        elif name == "sabotage":
            for what, sabotage in SABOTAGES.items():
                seed = (arguments.seed or [1])[0]
                tests[f"broken-{what}"] = partial(trial.notice, seed=seed, sabotage=sabotage)
        else:
            size, seeds = (trial.SHORT, [1]) if name == "chaos" else (trial.LONG, [1, 2, 3])
            for seed in arguments.seed or seeds:
                tests[f"{name}-seed-{seed}"] = partial(
                    trial.survive, size=size, seed=seed, sabotage=SABOTAGES.get(arguments.broken)
                )
    return tests


def prepare(*profile: str) -> None:
    done = subprocess.run([ROOT / "tests/chaos/prepare", *profile], stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit("Could not install or build what the tests need.")
    os.environ.update(line.partition("=")[::2] for line in done.stdout.decode().splitlines())


def describe(totals: Counter[str]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in totals.items() if count)


def run(tests: dict[str, Scenario], binaries: Path, logs: Path) -> bool:
    failed, survived = 0, Counter[str]()
    with servers.created(logs / "servers") as shared:
        for name, test in tests.items():
            began = time.monotonic()
            print(f"{name} ... ", end="", flush=True)
            try:
                with world.fresh(shared, binaries, logs / name) as fresh:
                    totals = test(fresh)
                print(f"ok in {time.monotonic() - began:.0f} s: {describe(totals)}", flush=True)
                survived.update(totals if "faults" in totals else {})
            except Failure as failure:
                failed += 1
                print(f"FAILED in {time.monotonic() - began:.0f} s: {failure}")
                print(f"  Logs and database dumps are in {logs / name}", flush=True)
    if survived:
        print(f"The chaos runs that passed: {describe(survived)}")
    print(f"{len(tests) - failed} passed, {failed} failed")
    return not failed


def main() -> None:
    arguments = parse()
    is_long = any(name.startswith("long") for name in arguments.names)
    profile, built = ("release", "target/release") if is_long else ("dev", "target/debug")
    isolation.enter(prepare if arguments.binaries else partial(prepare, profile))
    binaries = (arguments.binaries or ROOT / built).resolve()
    logs = (arguments.logs or ROOT / "target/chaos/logs").resolve()
    if not arguments.logs:
        shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    try:
        sys.exit(0 if run(choose(arguments), binaries, logs) else 1)
    except Failure as failure:
        sys.exit(f"FAILED: {failure}")


main()
