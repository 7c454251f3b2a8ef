"""A shape error names each operand with its whole shape."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz as av
from arrayviz.trace.program import TraceError, explain_expression
from arrayviz.trace.shapes import operands_of

NAMES = {"jnp": jnp, "x": jnp.ones((2, 3)), "p": {"w": jnp.ones((4, 5), "bfloat16")}}


def dense(p, x):
    return (
        jnp.tanh(x.T) @ p["w"]  # on a line of its own
    ).sum()


def add_in_place(p, x):
    x += p["w"]


@pytest.mark.parametrize(
    ("text", "operands"),
    [
        ("x @ p['w']", "x is f32[2,3]  p['w'] is bf16[4,5]"),
        (
            "jnp.einsum('ij,jk', x, p['w'][1:, :2].T)",
            "x is f32[2,3]  p['w'][1:, :2].T is bf16[2,3]",
        ),
        ("jnp.concatenate([x * 2, p['w']], axis=1)", "x * 2 is f32[2,3]  p['w'] is bf16[4,5]"),
        ("x.reshape(7)", "x is f32[2,3]"),
        ("x.at[0].add(p['w'])", "x is f32[2,3]  p['w'] is bf16[4,5]"),
        ("gradient(p, x)", "jnp.tanh(x.T) is f32[3,2]  p['w'] is bf16[4,5]"),
        ("add_in_place(p, x)", "x is f32[2,3]  p['w'] is bf16[4,5]"),
    ],
)
def test_in_jaxpr(text, operands):
    names = {**NAMES, "gradient": jax.grad(jax.jit(dense)), "add_in_place": add_in_place}
    with pytest.raises(TraceError) as raised:
        explain_expression(text, names)
    assert operands in str(raised.value).splitlines()


def test_inside_a_librarys_layer():
    model = eqx.filter_eval_shape(eqx.nn.Linear, 4, 8, key=jax.random.key(0))
    with pytest.raises(TraceError, match=r"self.weight is f32\[8,4\]  x is f32\[3\]  in self"):
        av.explain(lambda model, x: jax.vmap(model)(x), model, NAMES["x"])


def test_other_errors_name_no_shapes():
    with pytest.raises(TraceError) as raised:
        explain_expression("x & x", NAMES)
    assert not raised.value.failure.operands


@pytest.mark.parametrize("xp", [np, jnp])
def test_code_that_ran_on_values_is_not_run_again(xp):
    calls = []

    def counted(a):
        calls.append(a)
        return a

    def f(a, b):
        return counted(a) @ (b + 1).T

    with pytest.raises((TypeError, ValueError)) as raised:
        f(xp.ones((2, 3), "float32"), xp.ones((5, 4), "float32"))
    (found,) = operands_of(raised.value)
    assert found.arrays == (("(b + 1).T", "float32", (4, 5)),) and len(calls) == 1


def test_a_number_that_comes_from_an_array_is_no_operand():
    with pytest.raises(TraceError) as raised:
        explain_expression("x.reshape(x.ndim + 5)", NAMES)
    assert "x is f32[2,3]" in str(raised.value).splitlines()
