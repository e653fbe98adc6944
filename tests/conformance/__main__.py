"""Rewrites the lists from a run of the named suites, or of all, on both hosts."""

import sys

from weft_cli import HOSTS, Weft

from .lists import LISTS, UNEXPLAINED
from .suites import SUITES, run_suite


def update(case_list, suite, outcomes_by_host):
    before = case_list.read()
    reasons_by_case = {entry.partition(" on ")[0]: reason for entry, reason in before.items()}
    after = {entry: reason for entry, reason in before.items() if not entry.startswith(f"{suite}/")}
    found = {host: case_list.found(outcomes) for host, outcomes in outcomes_by_host.items()}
    for case in set().union(*found.values()):
        hosts = [host for host in HOSTS if case in found[host]]
        reason = reasons_by_case.get(case, UNEXPLAINED)
        if reason.startswith(UNEXPLAINED):
            reason = " ".join([UNEXPLAINED, *outcomes_by_host[hosts[0]][case].error.split()])[:300].strip()
        after[case if len(hosts) == len(HOSTS) else f"{case} on {hosts[0]}"] = reason
    case_list.write(after)


for suite in SUITES:
    if suite.name in sys.argv[1:] or not sys.argv[1:]:
        outcomes_by_host = {host: run_suite(Weft(host), suite) for host in HOSTS}
        for case_list in LISTS:
            update(case_list, suite, outcomes_by_host)
        for host, outcomes in outcomes_by_host.items():
            print(f"{suite} on {host}: {sum(o.passed for o in outcomes.values())} of {len(outcomes)} pass", flush=True)
