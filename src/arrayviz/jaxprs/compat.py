"""The structure of jaxprs, and everything that differs between supported JAX versions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import CodeType
from typing import Any, NamedTuple

import jax
from jax.extend import core, source_info_util

_ClosedJaxpr: Any = core.ClosedJaxpr  # type: ignore[attr-defined]
JAXPR_TYPES = (core.Jaxpr, _ClosedJaxpr)


class SubJaxpr(NamedTuple):
    """A body of an equation. `param` names it, and `branch` is its place in a tuple of them."""

    param: str
    branch: int | None
    jaxpr: Any


def opened(jaxpr: Any) -> Any:
    """The `Jaxpr` of a `ClosedJaxpr`, or of itself. From JAX 0.12 they are one class."""
    return getattr(jaxpr, "jaxpr", jaxpr)


def closed(jaxpr: Any) -> Any:
    return jaxpr if isinstance(jaxpr, _ClosedJaxpr) else _ClosedJaxpr(jaxpr, ())


def taking_constants(jaxpr: Any) -> Any:
    """The closed jaxpr with its constants as its first arguments, so that it holds no array."""
    inner = opened(jaxpr)
    if not inner.constvars:
        return jaxpr
    inputs, names = [*inner.constvars, *inner.invars], inner.debug_info.with_unknown_names()
    return closed(core.Jaxpr((), inputs, inner.outvars, inner.eqns, inner.effects, names))


def as_run(traced: Any) -> Any:
    """The jaxpr of a `Traced` in ordinary primitives.

    JAX 0.12 traces `nonzero`, `einsum` and others as one opaque equation, and expands them later.
    """
    return traced.lojax.jaxpr


def is_expanded(jaxpr: Any) -> bool:
    return not jaxpr.is_high


def sub_jaxprs(params: Mapping[str, Any]) -> list[SubJaxpr]:
    """The bodies in an equation's parameters, in the order in which they first run."""
    found = []
    for param, value in params.items():
        if isinstance(value, JAXPR_TYPES):
            found.append(SubJaxpr(param, None, value))
        elif isinstance(value, tuple):
            # `custom_linear_solve` keeps its bodies in a named tuple, with None for a missing one.
            found += [
                SubJaxpr(param, branch, each)
                for branch, each in enumerate(value)
                if isinstance(each, JAXPR_TYPES)
            ]
    if len(found) > 1:
        found.sort(key=lambda body: body.param != "cond_jaxpr")
    return found


def all_equations(jaxpr: Any) -> Iterator[Any]:
    """The equations at any depth, each before those of its bodies."""
    for equation in opened(jaxpr).eqns:
        yield equation
        for body in sub_jaxprs(equation.params):
            yield from all_equations(body.jaxpr)


def map_equations(jaxpr: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of `jaxpr` with `change` applied to every equation, each before its bodies."""

    def visit(equation: Any) -> Any:
        equation = change(equation)
        bodies = [map_equations(body.jaxpr, change) for body in sub_jaxprs(equation.params)]
        return equation.replace(params=with_bodies(equation.params, bodies))

    inner = opened(jaxpr)
    return with_equations(jaxpr, [visit(equation) for equation in inner.eqns], inner.outvars)


def frames(source_info: Any) -> Iterator[tuple[CodeType, int]]:
    """The stack behind an equation's `source_info`, in the form that `source.user_span` takes."""
    traceback = source_info.traceback
    return zip(*traceback.raw_frames(), strict=True) if traceback else iter(())


def function_file(jaxpr: Any) -> str:
    """The file of the function that was traced, or nothing if JAX does not know it."""
    return opened(jaxpr).debug_info.func_filename or ""


def in_backward_pass(source_info: Any) -> bool:
    stack = source_info.name_stack
    return bool(stack.stack) and "transpose(" in str(stack)


def is_differentiated(source_info: Any) -> bool:
    return "jvp(" in str(source_info.name_stack)


Watcher = Callable[[Any, Sequence[Any], Mapping[str, Any], Any, Any], None]


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Lets JAX run as usual, and shows each primitive to `watcher`.

    It gets the primitive, the real operands, the parameters, the source info and the result.
    """
    with core.take_current_trace() as parent:
        pass
    with core.set_current_trace(_WatchingTrace(parent, watcher)):
        yield


class _WatchingTrace(jax.core.Trace):
    def __init__(self, parent: Any, watcher: Callable[..., Any]) -> None:
        super().__init__()
        self.parent = parent
        self.watcher = watcher

    def process_primitive(self, primitive: Any, args: Any, params: Any, /) -> Any:
        with core.set_current_trace(self.parent):
            result = primitive.bind(*args, **params)
            self.watcher(primitive, args, params, source_info_util.current(), result)
            return result

    def process_custom_jvp_call(self, _: Any, function: Any, *rest: Any, **__: Any) -> Any:
        with core.set_current_trace(self):
            return function.call_wrapped(*rest[-1])

    process_custom_vjp_call = process_custom_jvp_call

    def process_call(self, _: Any, function: Any, args: Any, params: Any, /) -> Any:
        return self.process_custom_jvp_call(_, function, args)

    def stage_value(self, value: Any) -> Any:
        with core.set_current_trace(self.parent):
            return self.parent.stage_value(value)

    def __getattr__(self, name: str) -> Any:
        # Primitives such as `shard_map` add methods of their own to JAX's traces.
        return getattr(self.parent, name)


def scan_counts(params: Mapping[str, Any]) -> tuple[int, int]:
    """How many of a scan's operands are constants, and how many are carried."""
    if "ft_in" in params:
        constants, carried, _ = params["ft_in"].unpack()
        return len(constants), len(carried)
    return params["num_consts"], params["num_carry"]


Runner = Callable[[Any, Sequence[Any], Mapping[str, Any], Any], Any]


@contextmanager
def intercepting(runner: Runner) -> Iterator[None]:
    """Like `watching`, but `runner` runs each primitive itself and returns the result."""
    with core.take_current_trace() as parent:
        pass
    with core.set_current_trace(_InterceptingTrace(parent, runner)):
        yield


class _InterceptingTrace(_WatchingTrace):
    def process_primitive(self, primitive: Any, args: Any, params: Any, /) -> Any:
        with core.set_current_trace(self.parent):
            return self.watcher(primitive, args, params, source_info_util.current())

    def process_shard_map(self, primitive: Any, function: Any, args: Any, **params: Any) -> Any:
        # Run eagerly, its body would leave this trace. Under `jit` it arrives as one primitive.
        trees = []

        def mapped(*operands: Any) -> list[Any]:
            trees.append(primitive.bind(*operands, subfuns=(function,), **params))
            return list(trees[0])

        with core.set_current_trace(self):
            results = jax.jit(mapped)(*args)
        return trees[0].update(results)


def with_equations(jaxpr: Any, equations: Sequence[Any], results: Sequence[Any]) -> Any:
    """A copy of `jaxpr`, closed if that is, with other equations and results."""
    inner = opened(jaxpr)
    changed = inner.replace(eqns=list(equations), outvars=list(results))
    return changed if inner is jaxpr else jaxpr.replace(jaxpr=changed)


def with_bodies(params: Mapping[str, Any], bodies: Sequence[Any]) -> dict[str, Any]:
    """An equation's parameters with other bodies, given in the order of `sub_jaxprs`."""
    changed = dict(params)
    for (param, branch, _), body in zip(sub_jaxprs(params), bodies, strict=True):
        if branch is not None:
            branches = changed[param]
            items = (*branches[:branch], body, *branches[branch + 1 :])
            body = getattr(type(branches), "_make", tuple)(items)
        changed[param] = body
    return changed


def shard_map_like(params: Mapping[str, Any], body: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.shard_map` of another body, with the mesh and specs of an equation."""
    options = {name: params[name] for name in ("mesh", "in_specs", "out_specs", "check_vma")}
    return jax.shard_map(body, axis_names=mapped_axes(params), **options)


def mapped_axes(params: Mapping[str, Any]) -> Any:
    """The mesh axes over which a `shard_map` equation runs its body."""
    return params.get("newly_manual_axes", params.get("manual_axes"))


def own_platform() -> str:
    # The name of a device is "cuda:0" or "rocm:0", where its platform is just "gpu".
    backend = jax.default_backend()
    return str(jax.devices()[0]).partition(":")[0] if backend == "gpu" else backend


def platform_branch(params: Mapping[str, Any]) -> int | None:
    """For a `cond` that chooses by platform, the branch that the default device takes."""
    platforms = enumerate(params.get("branches_platforms") or ())
    return next((n for n, names in platforms if names is None or own_platform() in names), None)


def variable_of(tracer: Any) -> Any:
    """The jaxpr variable that a tracer stands for, also under `grad` or `vmap`, or None."""
    while isinstance(tracer, jax.core.Tracer):
        tracer = (
            getattr(tracer, "primal", None)
            if hasattr(type(tracer), "primal")
            else (getattr(tracer, "val", None))
        )
    return tracer if isinstance(tracer, core.Var) else None


def opaque_name(params: Mapping[str, Any]) -> str:
    """The function behind a `call_hi_primitive` equation, such as "Einsum"."""
    return type(params["_prim"]).__name__


def call_jaxpr(jaxpr: Any, args: Sequence[Any]) -> Any:
    """Runs a closed jaxpr as one `jit` equation, without going through its equations again."""
    traced_constants = any(isinstance(each, jax.core.Tracer) for each in jaxpr.consts)
    if traced_constants or not jax.sharding.get_abstract_mesh().empty:
        return core.jaxpr_as_fun(jaxpr)(*args)
    if not _jit_equation:
        _jit_equation.append(jax.make_jaxpr(jax.jit(lambda x: -x))(1.0).eqns[0])
    params = dict(_jit_equation[0].params, jaxpr=jaxpr, name=opened(jaxpr).debug_info.func_name)
    for name in ("in_shardings", "in_layouts", "donated_invars"):
        params[name] *= len(args)
    for name in ("out_shardings", "out_layouts"):
        params[name] *= len(jaxpr.out_avals)
    return _jit_equation[0].primitive.bind(*args, **params)


# One with an operand and a result, for the default parameters of this version.
_jit_equation: list[Any] = []
