"""A session in a real kernel, as any front end sees it, on whatever versions are installed."""

import html
import re

import pytest

from arrayviz.jupyter.magics import magics_classes
from tests.panel.client import new_kernel

WIDGET = "application/vnd.jupyter.widget-view+json"
MAGICS = {
    "%arrays --stats": "wavelength",
    "%firstnan f(x)": "jnp.log(x)",
    "%jaxpr f(x)": "jnp.log(x)",
    "%on cpu:5 x + 1": "cpu:5",
    "%%on cpu:6\nx + 1": "cpu:6",
    "%probe f(x)": "jnp.log(x)",
    '%promote x.astype("float16") * 1e4': "overflow",
    "%%recompiles\nfor n in (1, 2):\n    jitted(x[:n])": "shape",
    "%units max(wavelength) to um": "0.509",
    "%%units\nv = 36 km/h\nv to m/s": "10 m/s",
}


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with new_kernel(tmp_path_factory.mktemp("ipython")) as client:
        assert client.run("%load_ext arrayviz") == ""
        client.run("import jax, jax.numpy as jnp, numpy as np, arrayviz as av")
        client.run('x = jnp.linspace(-1, 9, 1000); wavelength = av.Quantity(500 + x, "nm")')
        client.run("def f(x):\n    return jnp.log(x).sum()\njitted = jax.jit(f)")
        yield client


def execute(kernel, code):
    return kernel.exchange("execute_request", {"code": code, "silent": False})


def of_kind(messages, *kinds):
    return [each["content"] for each in messages if each["msg_type"] in kinds]


def bundles(messages):
    return [each["data"] for each in of_kind(messages, "display_data", "execute_result")]


def words(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def shown(kernel, code):
    return words("".join(each.get("text/html", "") for each in bundles(execute(kernel, code))))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("jnp.log(x)", "100 NaN"),
        ("np.sqrt(wavelength**2).to('um')", "0.509"),
        ("jax.jit(lambda q: q @ q)(wavelength)", "area"),
        ("{'weights': x, 'picture': np.eye(40)}", "2 arrays"),
        ("av.show(np.eye(40))", "(40, 40)"),
    ],
)
def test_cards(kernel, code, expected):
    assert expected in shown(kernel, code)


def test_a_printer_that_colab_registers_does_not_hide_cards(kernel):
    kernel.run(
        "printer = lambda _: 'theirs'; printer.__module__ = 'google.colab._reprs'\n"
        "formatter = get_ipython().display_formatter.formatters['text/html']\n"
        "formatter.for_type(np.ndarray, printer);"
    )
    assert "uint8" in shown(kernel, "np.eye(40, dtype='uint8')")


@pytest.mark.parametrize(("code", "expected"), MAGICS.items())
def test_magics(kernel, code, expected):
    assert expected in shown(kernel, code)


def test_a_cell_is_named_by_its_number(kernel):
    (cell,) = of_kind(execute(kernel, "def g(x):\n    return jnp.sqrt(x)"), "execute_input")
    assert f"In[{cell['execution_count']}]" in shown(kernel, "%firstnan g(x)")


def test_every_magic_is_tried():
    tables = [each.magics for each in magics_classes()]
    names = {name for table in tables for by_name in table.values() for name in by_name}
    assert names == {code.split()[0].lstrip("%") for code in MAGICS}


@pytest.mark.parametrize(
    ("body", "has_result"),
    [("1", True), ("1;", False), ("'µ' ;  # quiet\n\n", False), ("1; (2,\n3)  # a;", True)],
)
def test_a_semicolon_silences_recompiles(kernel, body, has_result):
    messages = execute(kernel, f"%%recompiles\n{body}")
    assert bool(of_kind(messages, "execute_result")) == has_result


@pytest.mark.parametrize("start", ["%units 3 ", "%units 3", "y = %units 3 km/"])
def test_tab_completes_units(kernel, start):
    code = f"{start}fortn"
    reply = kernel.client.complete(code, reply=True, timeout=60)["content"]
    assert f"{start}fortnight" in [
        code[: reply["cursor_start"]] + each for each in reply["matches"]
    ]


def test_the_explorer_follows_its_widgets(kernel):
    messages = execute(kernel, "av.explore(av.Quantity(np.arange(120.0).reshape(2, 6, 10), 'km'))")
    states = {each["comm_id"]: each["data"]["state"] for each in of_kind(messages, "comm_open")}
    (bundle,) = bundles(messages)
    assert states[bundle[WIDGET]["model_id"]]["_model_name"] == "VBoxModel"

    def picture_after(description, data):
        (comm,) = (key for key, state in states.items() if state.get("description") == description)
        replies = of_kind(kernel.exchange("comm_msg", {"comm_id": comm, "data": data}), "comm_msg")
        return replies[-1]["data"]["state"]["value"]

    def update(value):
        return {"method": "update", "state": {"value": value}, "buffer_paths": []}

    largest = picture_after("Max", {"method": "custom", "content": {"event": "click"}})
    assert "<img" in largest and "[1, 5, 9] = 119" in words(largest)
    assert "[0, 5, 9] = 59" in words(picture_after("axis 0", update(0)))
    assert "[0, 5, 9] = 59000" in words(picture_after("Unit", update("m")))


def test_the_panel_is_answered(kernel):
    kernel.open()
    assert "wavelength" in [row["name"] for row in kernel.ask("variables")["rows"]]
    assert kernel.changed_by("fresh = np.zeros(3)") == ["fresh"]
    assert kernel.changed_by("fresh[0] = 1") == ["fresh"]
    assert kernel.ask("compute", expression="x + 1", device="cpu:3")["device"] == "cpu:3"
    kernel.exchange("comm_close", {"comm_id": kernel.comm, "data": {}})


def test_unloading_and_loading_again(kernel):
    kernel.run("%unload_ext arrayviz")
    assert shown(kernel, "x") == ""
    kernel.run("%load_ext arrayviz")
    assert "float32" in shown(kernel, "x")
