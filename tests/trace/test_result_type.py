import itertools
import warnings

import array_api_strict
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz as av

DTYPES = ["bool", "uint8", "int8", "int16", "uint32", "int32", "uint64", "int64"]
DTYPES += ["float16", "float32", "float64", "complex64"]
SCALARS = [True, 1, 1.0, 1j]


def outcome(function, *operands, **options):
    try:
        return function(*operands, **options)
    except (TypeError, ValueError, RuntimeError):
        return "raises"


def check_triples(operands, library, truth):
    """Every order gives one answer, which is that of `truth` for an order that it accepts."""
    for triple in itertools.combinations_with_replacement(operands, 3):
        orders = list(itertools.permutations(triple))
        (ours,) = {str(outcome(av.result_type, *each, library=library)) for each in orders}
        with warnings.catch_warnings(action="ignore"):
            theirs = {str(outcome(truth, *each)) for each in orders}
        assert {ours} == (theirs - {"raises"} or theirs), triple


@pytest.mark.parametrize("x64", [False, True])
def test_all_triples_in_jax(x64):
    with jax.enable_x64(x64):
        operands = [*map(np.dtype, DTYPES), jnp.bfloat16, *SCALARS, jnp.full(2, 1.0)]
        check_triples(operands, "jax", jnp.result_type)


def test_all_triples_in_numpy():
    operands = [*map(np.dtype, DTYPES), *SCALARS, np.float64(1), np.array(1, "int64")]
    check_triples(operands, "numpy", np.result_type)


def test_all_triples_in_the_array_api():
    dtypes = [getattr(array_api_strict, name) for name in DTYPES if name != "float16"]
    check_triples([*dtypes, *SCALARS], "array_api", array_api_strict.result_type)


def test_all_triples_in_torch():
    torch = pytest.importorskip("torch")
    dtypes = [
        getattr(torch, name)
        for name in ["uint8", "int8", "int64", "float16", "bfloat16", "float64"]
    ]
    tensors = [torch.ones(shape, dtype=dtype) for dtype in dtypes for shape in ((1,), ())]

    def truth(*operands):
        # torch's own three-operand promotion. A Python scalar is passed as a wrapped number.
        if all(isinstance(each, torch.Tensor) for each in operands):
            return torch.addcmul(*operands).dtype
        tensors = [each for each in operands if isinstance(each, torch.Tensor)]
        scalar = sum(each for each in operands if not isinstance(each, torch.Tensor))
        if len(tensors) == 2 and tensors[0].ndim != tensors[1].ndim:
            zero_d, full = sorted(tensors, key=lambda each: each.ndim)
            return (full + (zero_d + scalar)).dtype
        return (
            (sum(tensors[1:], tensors[0]) + scalar).dtype if tensors else torch.tensor(scalar).dtype
        )

    check_triples([*tensors, 1, 1.0], "torch", truth)


def test_torch_ranks():
    torch = pytest.importorskip("torch")
    uint8, int8 = torch.ones(2, dtype=torch.uint8), torch.ones(2, dtype=torch.int8)
    for operands, expected in [
        ((torch.int8, uint8, 10), torch.int16),
        ((torch.int8, True, 10), torch.int8),
        ((uint8, torch.tensor(1)), torch.uint8),
        ((torch.int32, torch.float32), torch.float32),
        ((int8, 1.0, torch.ones(2, dtype=torch.float16)), torch.float16),
        ((1, 2.0), torch.get_default_dtype()),
        ((True,), torch.bool),
        ((torch.float64, 1j), torch.complex128),
        ((torch.uint32, torch.int32, torch.float32), torch.float32),
        ((torch.float16, np.float64(2)), torch.float16),
        ((np.ones(2, "int8"), "uint8"), torch.int16),
    ]:
        for order in itertools.permutations(operands):
            assert av.result_type(*order, library="torch") == expected
    assert av.result_type(int8, torch.float16) == jnp.float16


def test_spellings_and_foreign_operands():
    assert av.result_type("Int8", "jnp.float16", library=" NumPy ") == np.float16
    assert av.result_type(jnp.ones(2, "int32"), np.float32, library="np") == np.float64
    assert av.result_type("int8", "uint8", library="Array API") == array_api_strict.int16
    assert av.result_type(float, "bf16") == jnp.bfloat16
    assert av.result_type(float, "float16", library="numpy") == np.float64
    assert av.result_type("U3", "U5", library="numpy") == np.dtype("U5")


@pytest.mark.parametrize("operands", [(), ([1, 2],), (None,), ("floaty",), ("i8",), (np.floating,)])
def test_bad_operands(operands, library):
    with pytest.raises(TypeError):
        av.result_type(*operands, library=library)


def test_unknown_library():
    with pytest.raises(ValueError, match="jax, numpy, torch, array_api"):
        av.result_type(1, library="theano")
