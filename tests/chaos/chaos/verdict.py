"""Collects what is wrong, so that a failure shows every rule that was broken."""

from collections import defaultdict

from harness.checks import require
from harness.postgres import Database


class Verdict:
    def __init__(self) -> None:
        self.broken: defaultdict[str, list[str]] = defaultdict(list)

    def expect(self, rule: str, holds: object, detail: object) -> None:
        if not holds:
            self.broken[rule].append(str(detail))

    def expect_equal(self, rule: str, about: object, found: object, wanted: object) -> None:
        if found != wanted:
            self.broken[rule].append(f"{about}: found {found!s:.300}, wanted {wanted!s:.300}")

    def expect_no_rows(self, rule: str, database: Database, sql: str) -> None:
        for row in database.rows(sql):
            self.broken[rule].append(" ".join(row))

    def require_clean(self) -> None:
        lines = [
            f"\n  broken {len(details)} times: {rule}"
            + "".join(f"\n    {detail:.700}" for detail in details[:3])
            for rule, details in self.broken.items()
        ]
        require(not lines, "the checks failed" + "".join(lines))
