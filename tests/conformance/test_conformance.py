import pytest
from weft_cli import Weft

from .lists import LISTS, UNEXPLAINED
from .suites import SUITES, run_suite

# The hosts share the compiler, and Node takes twice as long. So it gets a sample, and every case only with `-m slow`.
RUNS = [("native", 1), ("node", 14), pytest.param("node", 1, marks=pytest.mark.slow)]


@pytest.mark.parametrize("suite", SUITES, ids=str)
@pytest.mark.parametrize(("host", "stride"), RUNS)
def test_results_agree_with_the_lists(host, stride, suite):
    outcomes = run_suite(Weft(host), suite, stride)
    problems = [f"{case} crashed: {outcome.error}" for case, outcome in outcomes.items() if outcome.crashed]
    for case_list in LISTS:
        found, listed, file = case_list.found(outcomes), case_list.listed(suite, host), case_list.path.name
        if stride > 1:
            listed &= outcomes.keys()
        problems += [f"{case} is not in {file}. {outcomes[case].error}" for case in sorted(found - listed)]
        problems += [f"{case} no longer belongs in {file}" for case in sorted(listed - found)]
    if problems:
        pytest.fail("\n".join([*problems, "If this is intended, run tests/conformance/update."]), pytrace=False)


@pytest.mark.parametrize("case_list", LISTS, ids=lambda case_list: case_list.path.name)
def test_every_entry_has_a_reason(case_list):
    assert [entry for entry, reason in case_list.read().items() if not reason or reason.startswith(UNEXPLAINED)] == []
