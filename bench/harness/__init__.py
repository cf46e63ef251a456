"""The benchmark's harness. `rows` says what is measured, `systems` how each system is run."""

from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent
