import base64
import re
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz as av
from arrayviz.render.display import as_text
from arrayviz.render.excerpt import excerpt
from arrayviz.source import SourceSpan, register_expression
from arrayviz.trace.program import TraceError, explain_expression
from arrayviz.trace.promotion import answer

X = jnp.ones(8)
MARKUP = "<script>alert(1)</script>"


def picture_labels(record):
    (data,) = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", record._repr_html_())
    return [each.text for each in ElementTree.fromstring(base64.b64decode(data)) if each.text]


def test_a_small_program_in_text():
    program = explain_expression("x * n + 1", {"x": X, "n": jnp.int8(1)})
    assert repr(program).splitlines() == [
        "x * n + 1  jaxpr  3 equations  1 implicit cast",
        "(x: f32[8], n: i8[]) → f32[8]",
        "16 FLOPs  68 B made  on one device",
        "97 B at the peak  alive: x, x * n, x * n + 1, …",
        "x * n + 1",
        "  v1: f32[]  = convert_element_type n  implicit cast i8 → f32  x * n",
        "  v2: f32[8] = mul x v1",
        "  v3: f32[8] = add v2 1.0              x * n + 1",
    ]
    assert picture_labels(program) == [
        "n  i8[]",
        "cast → f32[]",
        "x  f32[8]",
        "mul → f32[8]",
        "add 1.0 → f32[8]",
    ]


def test_nested_programs_are_folded():
    html = av.explain(lambda x: jax.lax.map(jnp.sin, x) + 1, X)._repr_html_()
    assert "<details" in html and "<details open" not in html
    after = html.partition("scan[length=8]")[2]
    assert after.index("</summary>") < after.index("= sin")


def chain(x):
    for _ in range(1500):
        x = jnp.sin(x)
        x = x * 2
    return x


def calls(x):
    for _ in range(700):
        x = jax.nn.relu(x.astype("float16")).astype("float32")
        jax.debug.print("$<&>" * 20 + "{}", x)
    return x


@pytest.mark.parametrize("function", [chain, calls])
def test_a_large_program_is_cut_and_says_so(function):
    program = av.explain(function, X)
    html = program._repr_html_()
    assert len(html.encode()) < 300_000
    shown, left_out = re.search(r"the first ([\d,]+); ([\d,]+) left out", html).groups()
    assert int(shown) + int(left_out.replace(",", "")) == len(program.equations)


def test_a_large_lowering_is_cut_and_says_so():
    html = av.explain(chain, X).lower("tpu")._repr_html_()
    assert len(html.encode()) < 300_000 and "lines left out" in html


def test_the_lattice_has_every_dtype_and_both_paths():
    join = answer("uint8 int8", {})
    assert {"bool", "u8", "i16", "f*", "bf16", "c128"} <= set(picture_labels(join))
    assert "uint8 → int16\nint8 → int16" in repr(join)


def test_users_text_stays_text():
    def fail(x):
        raise ValueError(MARKUP + "\x1b[31m")

    names = {"p": {MARKUP: X}, "fail": fail}
    value = f"p['{MARKUP}']"
    program = explain_expression(f"{value} * 2 + 1", names)
    with pytest.raises(TraceError) as raised:
        explain_expression(f"fail({value})", names)
    for record in (
        program,
        program.lower(),
        raised.value.failure,
        av.promotion(f"fail({value} + 1)", names),
        answer(f"{value} + 1", names, compare=True),
    ):
        html = record._repr_html_()
        assert "<script" not in html and "&lt;script&gt;" in html
        assert "\x1b" not in repr(record)


def test_a_promotion_trace_is_a_tree():
    names = {"a": np.ones(1, "int8"), "b": np.ones(1, "float16")}
    lines = repr(av.promotion("a * 0.5 + b", names)).splitlines()
    assert lines[1] == "  a * 0.5  int8  Python float  →  float64  [0.5]"
    assert lines[3] == "a * 0.5 + b  float64  float16  →  float64  [1.5]"


def test_an_excerpt_underlines_by_characters_not_bytes():
    file = register_expression("    θ = µ + σ")
    assert as_text(excerpt(SourceSpan(file, 1, 1, 9, 16))) == "θ = µ + σ\n    ^^^^^"


def test_code_with_no_source_still_has_line_numbers():
    names = {}
    exec(compile("def f(x):\n    return x * x", "<made up>", "exec"), names)
    assert "<made up>:2" in repr(av.explain(names["f"], X))


def test_a_parameter_can_be_a_numpy_integer():
    program = av.explain(lambda x: jnp.roll(x, 1, 0), jnp.ones((4, 2)))
    assert "concatenate[dimension=0]" in repr(program)


def test_the_leaves_of_a_large_argument_are_counted():
    program = av.explain(lambda params, x: sum(params) * x, [jnp.ones(2)] * 9, jnp.ones(2))
    assert "(params: 9 arrays, x: f32[2]) → f32[2]" in repr(program)
