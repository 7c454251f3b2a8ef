import pytest

torch = pytest.importorskip("torch")

from arrayviz.trace.torch_watch import watching  # noqa: E402


class Root(torch.nn.Module):
    def forward(self, x):
        return x.sqrt()


def watched(call, **variables):
    seen = []
    with watching(seen.append, variables):
        call()
    return seen


def test_operations_have_their_module_and_line_in_both_passes():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Sequential(Root()))
    seen = watched(lambda: model(torch.ones(1, 2)).sum().backward(), model=model)
    forward = next(each for each in seen if each.name == "sqrt")
    assert (str(forward.site.module), forward.site.span.text) == ("model.1.0", "x.sqrt()")
    assert forward.gradient is None
    backward = next(each for each in seen if each.name == "div")
    assert (backward.site, backward.gradient[:2]) == (forward.site, ("SqrtBackward0", "sqrt"))
    assert next(each for each in seen if each.name == "sum").site.module is None
    assert {each.site.module.path for each in seen if each.name in ("addmm", "mm")} == {"0"}


def test_a_write_into_a_view_keeps_its_line_in_the_backward_pass():
    def call():
        y = torch.ones(3, requires_grad=True) * 1
        y[:2].exp_()
        (y + torch.ones(3)).sum().backward()

    steps = [each for each in watched(call) if each.gradient and "CopySlices" in each.gradient.node]
    assert {each.site.span.text for each in steps} == {"y[:2].exp_()"}


def test_torch_func_has_forward_lines_too():
    seen = watched(lambda: torch.func.vmap(torch.func.grad(Root()))(torch.ones(2)))
    backward = next(each for each in seen if each.name == "div")
    assert (str(backward.site.module), backward.site.span.text) == ("Root", "x.sqrt()")


def test_views_writes_and_uninitialised_memory_are_told_apart():
    x, norm = torch.ones(2, 2), torch.nn.BatchNorm1d(2)
    seen = watched(lambda: (torch.empty(2), x.t(), torch._foreach_mul_([x], 2), norm(x)))
    seen = [each for each in seen if each.name != "detach"]
    assert [each.is_uninitialised for each in seen[:3]] == [True, False, False]
    assert [each.is_view for each in seen[:3]] == [False, True, False]
    assert seen[2].outputs[0] is x
    assert any(each is norm.running_var for each in seen[-1].written)
    with torch.inference_mode():
        assert [each.is_view for each in watched(lambda: (x.half(), x.reshape(4)))] == [False, True]


def test_compiled_code_is_watched_and_still_compiles_afterwards():
    graphs = []
    model = torch.compile(Root(), backend=lambda graph, _: graphs.append(graph) or graph)
    x = torch.ones(2)
    assert [each.name for each in watched(lambda: model(x))] == ["sqrt"]
    assert not graphs
    model(x)
    assert len(graphs) == 1


def test_an_error_leaves_no_hook_behind():
    with pytest.raises(RuntimeError):
        watched(lambda: torch.nn.Linear(2, 2)(torch.ones(3)))
    assert not torch.nn.modules.module._global_forward_hooks
