import jax
import pytest

import arrayviz as av


@pytest.fixture(params=["eager", "jit"])
def run(request):
    """Calls a function through unitful, with and without jit around it."""

    def call(function, *args):
        wrapped = av.unitful(function)
        return (jax.jit(wrapped) if request.param == "jit" else wrapped)(*args)

    return call
