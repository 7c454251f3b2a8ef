import itertools
import sys
from importlib.util import find_spec

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from arrayviz.trace.promotion import Join, Promotion, answer

NAMES = {
    "i8": np.array([1], "int8"),
    "f16": jnp.ones(1, "float16"),
    "bf16": jnp.ones(1, "bfloat16"),
    "u32": np.array([4e9], "uint32"),
    "i32": np.array([0], "int32"),
    "weak": jnp.full(1, 2.0),
    "params": {"w": np.eye(2, dtype="float32")},
    "np": np,
    "jnp": jnp,
}
TITLES = ["JAX, x64 off", "JAX, x64 on", "JAX, strict", "NumPy", "torch", "Array API"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i8 + 1.0 + f16", "float16 float16 - float64 float32 -"),
        ("u32 + i32", "int32 int64 - int64 - int64"),
        ("i8 + 1000", "int8 int8 int8 - int8 -"),
        ("f16 * np.sqrt(2)", "float32 float64 - float64 float16 -"),
        ("np.sqrt(i8)", "float32 float32 float32 float16 float32 -"),
        ("jnp.sum(i8)", "int32 int64 int64 int64 int64 int64"),
        ("i8.sum(axis=0)", "int32 int64 int64 int64 int64 int64"),
        ("i8.astype('float32') ** 2", "float32 " * 6),
        ("i8.astype(float)", "float32 " + "float64 " * 5),
        ("jnp.float32(i8)", "float32 " * 6),
        ("np.concatenate([i8, i32])", "int32 int32 - int32 int32 int32"),
        ("np.linalg.inv(params['w'])", "float32 " * 6),
        ("weak * f16", "float16 float16 float16 float32 float32 -"),
        ("bf16 + bf16", "bfloat16 " * 5 + "-"),
        ("jnp.asarray(np.array([2**40]))", "int32 " + "int64 " * 5),
        ("int32 float32", "float32 float32 - float64 float32 -"),
    ],
)
def test_columns(text, expected):
    columns = answer(text, NAMES, compare=True).columns
    assert list(columns) == TITLES
    for (title, trace), dtype in zip(columns.items(), expected.split(), strict=True):
        if title == "torch" and not find_spec("torch"):
            assert trace is None
        else:
            assert (trace.dtype or "-") == dtype, title


def test_hazards_belong_to_their_columns():
    columns = answer("u32 + i32", NAMES, compare=True).columns
    assert [title for title, trace in columns.items() if trace and trace.hazards] == TITLES[:1]


@pytest.mark.parametrize("x64", [False, True])
def test_settings_and_arrays_stay_as_they_were(x64):
    a = np.ones(2, "float32")
    with jax.enable_x64(x64), jax.numpy_dtype_promotion("strict"):
        columns = answer("np.add(a, a, out=a) + i8", {**NAMES, "a": a}, compare=True).columns
        assert jax.config.jax_enable_x64 == x64
        assert jax.config.jax_numpy_dtype_promotion == "strict"
    assert columns["NumPy"].dtype == "float32"
    assert a.tolist() == [1, 1]


def test_a_missing_library_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    comparison = answer("i8 + 1", NAMES, compare=True)
    assert comparison.columns["torch"] is None
    assert "not installed" in repr(comparison)


def test_a_function_tied_to_one_library_is_not_passed_off_as_another():
    columns = answer("f(i8)", {**NAMES, "f": lambda x: jnp.sqrt(x)}, compare=True).columns
    assert columns["JAX, x64 off"].dtype == "float32"
    assert "computes in JAX" in columns["NumPy"].error


def test_the_lattice_is_jaxs():
    lattice = answer("int8 float16", {})
    strong = [node for node in lattice.nodes if "*" not in node]
    with jax.enable_x64(True):
        for pair in itertools.combinations(strong, 2):
            join = answer(" ".join(pair), {})
            assert join.step.dtype == jnp.promote_types(*pair).name
            for start, path in zip(pair, join.paths, strict=True):
                assert (path[0], path[-1]) == (start, join.join)
                assert set(itertools.pairwise(path)) <= set(join.edges)
    assert len(lattice.edges) == 24
    assert lattice.paths[0] == ("int8", "int16", "int32", "int64", "float*", "float16")


@pytest.mark.parametrize(
    "text",
    [
        "int8 float16",
        " Int8,  FLOAT16 ",
        "jnp.int8, np.float16",
        "i8 f16",
        "int8 + float16",
        "'int8' torch.half",
        "x fp16  # a variable",
        "x y",
    ],
)
def test_ways_to_write_dtypes(text):
    join = answer(text, {"x": np.ones(1, "int8"), "y": jnp.ones(1, "float16")})
    assert isinstance(join, Join)
    assert (join.dtypes, join.join) == (("int8", "float16"), "float16")


def test_weak_types_x64_and_refusals():
    assert answer("int8 1.0", {}).join == answer("int8 float", {}).join == "float*"
    narrowed = answer("uint32 int8", {})
    assert (narrowed.join, narrowed.step.dtype) == ("int64", "int32")
    refused = answer("float8_e4m3fn float32", {})
    assert refused.join is None and "TypePromotionError" in repr(refused)


def test_variables_named_like_dtypes_are_variables():
    assert isinstance(answer("i8 + f16", NAMES), Promotion)
    with pytest.raises(NameError, match="'f32'"):
        answer("i8 + f32", NAMES)
    with pytest.raises(ValueError, match="'floaty' is not"):
        answer("int8 floaty", {})


@pytest.mark.parametrize("text", ["x.sum(dim=0, keepdim=True)", "torch.relu(x)"])
def test_what_is_written_for_torch_runs_in_jax(text):
    torch = pytest.importorskip("torch")
    columns = answer(text, {"x": torch.ones(2), "torch": torch}, compare=True).columns
    assert columns["JAX, x64 off"].dtype == columns["torch"].dtype == "float32"
