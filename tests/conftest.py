import pytest
from weft_cli import HOSTS, Weft


@pytest.fixture(params=HOSTS)
def weft(request):
    """The command-line tool, once on each host."""
    return Weft(request.param)
