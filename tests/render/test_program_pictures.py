"""Pictures of programs that are too large to draw equation by equation."""

import base64
import re
from xml.etree import ElementTree

import equinox as eqx
import jax
import jax.numpy as jnp

import arrayviz as av
from arrayviz.source import register_expression
from arrayviz.trace.program import explain_expression

W, X = jnp.ones((4, 4)), jnp.ones(4)


def labels(program):
    """Without the types of the boxes' results."""
    (data,) = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", program._repr_html_())
    texts = ElementTree.fromstring(base64.b64decode(data)).itertext()
    return [each for each in texts if not each.startswith("f32[")]


def block(w, x):
    h = jnp.cross(x[:3], x[1:]).sum() * x
    return x + w @ h


BLOCK = ["h = jnp.cross(x[:3], x[1:]).sum() * x", "return x + w @ h"]


def looped(w, x):
    for _ in range(12):
        x = block(w, x)
    return x.sum()


def spelt_out(w, x):
    x = block(w, x)
    x = block(w, x)
    x = block(w, x)
    return x.sum()


def scanned(w, x):
    x, _ = jax.lax.scan(lambda x, _: (block(w, x), None), x, length=24)
    return x.sum()


def test_a_repeated_block_is_drawn_once():
    for function, mark in ((looped, "×12"), (spelt_out, "×3"), (scanned, "scan ×24")):
        found = labels(av.explain(function, W, X))
        assert found == [function.__name__, "block", mark, *BLOCK, "return x.sum()"]


def test_the_backward_pass_is_one_box_before_the_update():
    def step(w, x):
        gradient = jax.grad(spelt_out)(w, x)
        return w - gradient

    assert labels(av.explain(step, W, X))[-3:] == [
        "return x.sum()",
        "backward pass",
        "return w - gradient",
    ]


def test_a_librarys_model_is_drawn_by_its_modules():
    model = eqx.filter_eval_shape(eqx.nn.MLP, 4, 1, 8, 6, key=jax.random.key(0))
    found = labels(explain_expression("model(x)", {"model": model, "x": X}))
    assert found[:3] == ["MLP", "×6", "Linear"] and len(found) < 12


def test_a_long_function_shares_its_boxes_and_its_text_stays_text():
    source = "def f(x):\n" + "    x = x * 2\n" * 99 + "    return x + len('</text>')"
    names = {}
    exec(compile(source, register_expression(source), "exec"), names)
    program = av.explain(names["f"], X)
    assert 8 <= len(labels(program)) <= 17
    assert "cheaper lines left out" in repr(program) and len(program._repr_html_()) < 100_000
