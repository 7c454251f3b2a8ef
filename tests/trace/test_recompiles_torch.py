import pytest

from arrayviz.trace.recompiles import Watch

torch = pytest.importorskip("torch")


@pytest.fixture
def scaled():
    torch.compiler.reset()
    return torch.compile(lambda x, n=1: x * n, dynamic=False, backend="eager")


def test_each_size_is_a_compile_with_its_guard(scaled):
    with Watch() as watch:
        for size in (2, 3, 3, 4):
            scaled(torch.ones(size))
    (function,) = watch.report.functions
    assert function.compiles == 3
    assert [build.changes[0] for build in function.builds[1:]] == [
        ("shape", "x.shape[0]", "2", "3"),
        ("shape", "x.shape[0]", "3", "4"),
    ]
    assert function.builds[1].call.text == "scaled(torch.ones(size))"
    assert "tensor 'x' size mismatch at index 0. expected 2, actual 3" in repr(watch.report)
    assert "2 recompiles" in repr(watch.report)
    with Watch() as watch:
        scaled(torch.ones(3))
    assert not watch.report.functions


def test_other_guards_and_the_limit(scaled):
    x = torch.ones(2)
    scaled(x)
    with torch._dynamo.config.patch(recompile_limit=4), Watch() as watch:
        scaled(x.half())
        scaled(x.half(), 2)
        with torch.no_grad():
            scaled(x.half(), 2)
        scaled(torch.ones(5))
    (function,) = watch.report.functions
    kinds = [build.changes[0].kind for build in function.builds]
    assert kinds == ["dtype", "static argument", "setting", "not compiled"]
    assert function.compiles == 3
