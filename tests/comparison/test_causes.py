"""A cause is named when it holds for every element, and only then."""

import ml_dtypes
import numpy as np
import pytest

import arrayviz as av

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 40, 12)).astype(np.float32)
ORDER = RANDOM.permutation(12)
SHUFFLED = RANDOM.permutation(X.ravel()).reshape(X.shape)
Z = X + 1j * X[::-1]
LONG = np.arange(X.size).reshape(X.shape) + 2**62
BF16 = X.astype(ml_dtypes.bfloat16)
NOISE = 1 + RANDOM.normal(size=X.shape).astype(np.float32) * 1e-7
CASES = {
    "transpose of expected, with axes (1, 0, 2)": ("transpose", X.swapaxes(0, 1), X),
    "transpose of expected, with axes (2, 0, 1)": ("transpose", X.transpose(2, 0, 1), X),
    "reshaped to (40, 480)": ("reshape", X.reshape(40, -1), X),
    "actual is expected broadcast": (
        "broadcast",
        np.broadcast_to(X[0, :, :1], X.shape),
        X[0, :, :1],
    ),
    "expected is actual broadcast": ("broadcast", X[0, 0], np.broadcast_to(X[0, 0], X.shape)),
    "factor of 0.125 (1/8)": ("factor", X / 8 * NOISE, X),
    "factor of -1e+20": ("factor", X * -1e20, X),
    "factor of 3": ("factor", BF16 * 3, BF16),
    "factor of 0+1j": ("factor", Z * 1j, Z),
    "offset of 273.15": ("offset", X + 273.15, X),
    "offset of -1": ("offset", LONG - 1, LONG),
    "every sign is flipped": ("sign", -X, X),
    "only signs differ": ("sign", X * np.sign(X[0, 0]), X),
    "conjugate": ("conjugate", Z.conj(), Z),
    "all zeros": ("zeros", X * 0, X),
    "reversed along axis 1": ("permutation", X[:, ::-1], X),
    "rolled by -3 along axis 0": ("permutation", np.roll(X, -3, 0), X),
    f"axis 2, in the order {ORDER[0]}, {ORDER[1]}": ("permutation", X[..., ORDER] * NOISE, X),
    "permutation of expected's values": ("permutation", SHUFFLED, X.astype(np.float64)),
    "actual is expected rounded to bfloat16": ("rounding", BF16, X),
    "actual is expected rounded to float16": ("rounding", X.astype("f2").astype("f4"), X),
    "expected is actual rounded to float32": ("rounding", X / np.float64(3), X / 3),
}


@pytest.mark.parametrize("words", CASES)
def test_a_cause_is_named_unless_one_element_breaks_it(words):
    kind, actual, expected = CASES[words]
    result = av.compare(actual, expected)
    assert [cause.kind for cause in result.causes] == [kind]
    assert words in result.causes[0].text and words in repr(result)
    assert result.close == (kind == "rounding" and actual.dtype != expected.dtype)
    broken = actual.copy()
    # Towards `expected` if there is such a direction, so that this is not the largest error.
    broken.flat[-5] = expected.flat[-5] * 1.1 if broken.dtype.kind != "i" else expected.flat[-5]
    assert not av.compare(broken, expected).causes


def test_causes_in_long_arrays():
    long = np.arange(70_000) + 2**60
    assert av.compare(long[:, None], long).causes[0].kind == "reshape"
    assert av.compare(long + 1, long).causes[0].text.endswith("offset of 1")
    assert av.compare(np.roll(long, 1), long).causes[0].kind == "permutation"


def test_noise_and_chance_have_no_cause():
    other = np.random.default_rng(1).normal(size=X.shape).astype(np.float32)
    for actual in (other, X + other * 1e-5, other.astype(ml_dtypes.bfloat16)):
        assert not av.compare(actual, X).causes
    assert not av.compare(1.0, 1.1).causes
    assert not av.compare(np.ones_like(X), NOISE).causes


def test_causes_hold_around_nans_and_masks():
    x = np.ma.masked_greater(np.where(X < -2, np.nan, X), 2)
    for kind, actual in {"factor": x * 2, "transpose": x.T, "permutation": x[::-1]}.items():
        assert [cause.kind for cause in av.compare(actual, x).causes] == [kind]


@pytest.mark.parametrize("shapes", [((5,), (5, 1)), ((5,), ()), ((0,), (3,)), ((), (1,))])
def test_shapes_that_differ_are_never_close(shapes):
    result = av.compare(*map(np.ones, shapes))
    assert not result.close and result.mismatched and np.isnan(result.max_abs)
    assert f"{shapes[0]} against {shapes[1]}" in repr(result)
