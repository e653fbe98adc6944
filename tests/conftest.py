import os

import pytest
from weft_cli import HOSTS, Weft

# The adapter here is a software one, from which ORT would take every session of the npm package.
os.environ["WEFT_HAND_OVER"] = "never"
os.environ["WEFT_VERIFY"] = "1"


@pytest.fixture(params=HOSTS)
def weft(request):
    """The command-line tool, once on each host."""
    return Weft(request.param)
