"""The committed lists. A line "# reason" stands for the cases below it; "CASE on HOST" binds one host only."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

UNEXPLAINED = "UNEXPLAINED"


@dataclass(frozen=True)
class CaseList:
    path: Path
    includes: Callable

    def read(self):
        """Gives the reason of each entry."""
        reasons, reason = {}, UNEXPLAINED
        for line in filter(None, self.path.read_text().splitlines()):
            if line.startswith("#"):
                reason = line.lstrip("# ")
            else:
                reasons[line] = reason
        return reasons

    def write(self, reasons):
        groups = defaultdict(list)
        for entry, reason in sorted(reasons.items()):
            groups[reason].append(entry)
        self.path.write_text("\n".join("\n".join([f"# {reason}", *groups[reason], ""]) for reason in sorted(groups)))

    def listed(self, suite, host):
        entries = (entry.partition(" on ") for entry in self.read())
        return {case for case, _, only in entries if case.startswith(f"{suite}/") and only in ("", host)}

    def found(self, outcomes):
        return {case for case, outcome in outcomes.items() if self.includes(outcome)}


EXPECTED_FAILURES = CaseList(Path(__file__).with_name("expected_failures.txt"), lambda outcome: not outcome.passed)
NO_DISPATCH = CaseList(
    Path(__file__).with_name("no_dispatch.txt"), lambda outcome: outcome.passed and outcome.dispatches == 0
)
LISTS = (EXPECTED_FAILURES, NO_DISPATCH)
