import json

import pytest

from arrayviz.jupyter.panel.requests import Requests
from tests.panel.client import new_kernel


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with new_kernel(tmp_path_factory.mktemp("ipython")) as client:
        yield client


@pytest.fixture
def ask(shell):
    """Asks as the panel would, in this process. `ask.names` is the namespace."""
    events = []
    requests = Requests(shell, events.append)

    def ask(kind, **params):
        reply = requests.answer(kind, params, True)
        return json.loads(json.dumps(reply.result, allow_nan=False)) | {"buffers": reply.buffers}

    ask.names, ask.events, ask.requests = shell.user_ns, events, requests
    return ask
