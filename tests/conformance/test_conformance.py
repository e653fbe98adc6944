import pytest

from .lists import LISTS, UNEXPLAINED
from .suites import SUITES, run_suite


@pytest.mark.parametrize("suite", SUITES, ids=str)
def test_results_agree_with_the_lists(weft, suite):
    outcomes = run_suite(weft, suite)
    problems = [f"{case} crashed: {outcome.error}" for case, outcome in outcomes.items() if outcome.crashed]
    for case_list in LISTS:
        found, listed, file = case_list.found(outcomes), case_list.listed(suite, weft.host), case_list.path.name
        problems += [f"{case} is not in {file}. {outcomes[case].error}" for case in sorted(found - listed)]
        problems += [f"{case} no longer belongs in {file}" for case in sorted(listed - found)]
    if problems:
        pytest.fail("\n".join([*problems, "If this is intended, run tests/conformance/update."]), pytrace=False)


@pytest.mark.parametrize("case_list", LISTS, ids=lambda case_list: case_list.path.name)
def test_every_entry_has_a_reason(case_list):
    assert [entry for entry, reason in case_list.read().items() if not reason or reason.startswith(UNEXPLAINED)] == []
