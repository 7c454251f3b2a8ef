"""The user's one run, watched in JAX, torch and NumPy at once."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from traceback import walk_tb
from typing import Any

import jax
import numpy as np

from arrayviz.trace.nans.eager.flow import follow
from arrayviz.trace.nans.eager.host import HostWatch
from arrayviz.trace.nans.eager.ledger import Ledger
from arrayviz.trace.nans.eager.sources import Kind, Step, Where
from arrayviz.trace.nans.events import Place
from arrayviz.trace.nans.labels import has_non_finite
from arrayviz.trace.nans.reach import Named, reach_of
from arrayviz.trace.nans.tape import Tape
from arrayviz.trace.nans.values import Numbers, is_finite, is_integer, library_of, on_host

Call = Callable[[dict[str, Any], HostWatch], Any]


class Run:
    """Makes the call, and notes where it left a NaN or an infinity.

    `results` are such leaves of the returned value. `state` are those among the arguments and the
    variables of the user's functions that the call has changed. If the call raises where it holds
    a NaN, as `multinomial` does, that is the `error` and those arrays are the `results`.
    """

    def __init__(self, call: Call, arguments: dict[str, Any]) -> None:
        arguments = _with_own_modules(arguments)
        before = reach_of(arguments, through_code=True)
        if any(isinstance(leaf, jax.core.Tracer) for _, leaf in before.leaves[: before.direct]):
            raise TypeError("first_nan needs values: call it outside jit, grad and vmap.")
        self._before = dict(before.leaves)
        self._counts = {path: _count(leaf) for path, leaf in before.leaves if _is_mutable(leaf)}
        given, others = (
            [(path, leaf) for path, leaf in leaves if self._counts.get(path) != 0]
            for leaves in (before.leaves[: before.direct], before.leaves[before.direct :])
        )
        self.tape = Tape([pair for pair in given if _is_bad_for_jax(pair[1])])
        self.ledger = Ledger(given, others)
        self.host = HostWatch(self.ledger)
        tensors = None
        self.error: str | None = None
        with ExitStack() as watches:
            watches.enter_context(self.tape.recording(self._on_write))
            watches.enter_context(self.host.watching())
            if "torch" in sys.modules:
                from arrayviz.trace.nans.eager.tensors import TensorWatch

                tensors = TensorWatch(self.ledger)
                watches.enter_context(tensors.watching(before.torch_modules))
            try:
                self.value = call(arguments, self.host)
            except (ValueError, RuntimeError, AssertionError) as error:
                self.value, self.error = _refused_by(error), f"{type(error).__name__}: {error}"
                if not self.value:
                    raise

        self.returned = reach_of({"result": self.value})
        self.results = [pair for pair in self.returned.leaves if not _is_finite(pair[1])]
        after = reach_of(arguments, through_code=True).leaves
        after += _unnamed_gradients(tensors.differentiated if tensors else {}, list(after))
        self.has_state = any(hasattr(leaf, "shape") for _, leaf in after)
        self.state: Named = [pair for pair in after if self._is_spoilt(*pair)]
        has_integers = any(is_integer(leaf) for _, leaf in self.returned.leaves)
        self.decided = tensors.decided if tensors and has_integers else None

    def _on_write(self, place: Place, reference: Any) -> None:
        """A replay would write to a mutable JAX array again, so the equation is blamed whole."""
        if not self.ledger.knows(reference) and not is_finite(reference):
            name, where = place.operation, Where(place.span, backward=place.backward)
            step = Step(name, where, Kind.MIXING, [], remark=f"It comes out of this {name}.")
            follow(self.ledger, step, [reference])

    def _is_spoilt(self, path: str, leaf: Numbers) -> bool:
        if library_of(leaf) == "torch":
            return self.ledger.was_written(leaf) and not is_finite(leaf)
        if _is_mutable(leaf):
            count = _count(leaf)
            return count > (0 if self.ledger.was_written(leaf) else self._counts.get(path, 0))
        earlier = self._before.get(path)
        if leaf is earlier or isinstance(leaf, jax.core.Tracer) or _is_finite(leaf):
            return False
        if earlier is None or np.shape(earlier) != np.shape(leaf) or not self.returned.has_numbers:
            return True
        # A jitted step gives back new arrays even for the state that it leaves as it was.
        return bool((np.isfinite(on_host(earlier)) & ~np.isfinite(on_host(leaf))).any())


def _refused_by(error: Exception) -> list[Numbers]:
    """The arrays with a NaN among those of the innermost frame that has any, JAX's apart."""
    for frame, _ in reversed(list(walk_tb(error.__traceback__))):
        if frame.f_locals is frame.f_globals or frame.f_code is Run.__init__.__code__:
            continue
        groups = (each if type(each) is tuple else (each,) for each in frame.f_locals.values())
        arrays = [each for group in groups for each in group if library_of(each)]
        if arrays := [each for each in arrays if hasattr(each, "shape")]:
            leaves = (leaf for _, leaf in reach_of({"": arrays}).leaves if not is_jax_array(leaf))
            return [each for each in leaves if _count(each) and np.isnan(on_host(each)).any()]
    return []


def _is_mutable(leaf: Numbers) -> bool:
    """Whether it can change with no watched operation. Every write to a tensor is watched."""
    return isinstance(leaf, np.ndarray | jax.Ref)


def _count(leaf: Numbers) -> int:
    return 0 if is_finite(leaf) else int(np.count_nonzero(~np.isfinite(on_host(leaf))))


def _is_finite(leaf: Numbers) -> bool:
    return not has_non_finite(leaf) if is_jax_array(leaf) else is_finite(leaf)


def _is_bad_for_jax(leaf: Numbers) -> bool:
    return library_of(leaf) != "torch" and has_non_finite(leaf)


def is_jax_array(leaf: Numbers) -> bool:
    return library_of(leaf) == "jax" and not isinstance(leaf, jax.Ref)


def _unnamed_gradients(differentiated: dict[int, Any], named: Named) -> Iterator[tuple[str, Any]]:
    """`loss.backward()` changes tensors that only autograd's graph leads to."""
    known = {id(leaf) for _, leaf in named}
    for key, tensor in differentiated.items():
        if key not in known and tensor.grad is not None:
            yield f"<tensor of shape {tuple(tensor.shape)}>.grad", tensor.grad


def _with_own_modules(arguments: dict[str, Any]) -> dict[str, Any]:
    """The run gets clones of flax's modules, since it may have to be made more than once."""
    if (nnx := sys.modules.get("flax.nnx")) is None:
        return arguments
    modules = {name: value for name, value in arguments.items() if isinstance(value, nnx.Pytree)}
    return {**arguments, **nnx.clone(modules)} if modules else arguments
