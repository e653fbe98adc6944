import functools
import json
from pathlib import Path

import pytest
from weft_cli import HOSTS, Weft


@functools.cache
def assert_is_assessed_as_running(model):
    """With no options. Only a model whose data decides its shapes may get "Cannot tell"."""
    done = Weft("native").call("assess", model, "--plan-only", "--json")
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert report["runs"] or report["needed_inputs"] or report["needed_hints"], report


class AssessingWeft(Weft):
    def run(self, model, feeds, timeout=600):
        outputs = super().run(model, feeds, timeout)
        assert_is_assessed_as_running(model)
        return outputs

    def check(self, case):
        report = super().check(case)
        assert_is_assessed_as_running(Path(case, "model.onnx"))
        return report


@pytest.fixture(params=HOSTS)
def weft(request):
    """The command-line tool on each host. Whatever it runs, assess must say so too."""
    return AssessingWeft(request.param)
