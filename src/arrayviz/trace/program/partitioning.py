"""How XLA spreads a program over a mesh of devices."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import jax
from jax.extend.core import jaxpr_as_fun
from jax.sharding import AbstractMesh, Mesh, PartitionSpec

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import PLACINGS
from arrayviz.trace.program import tags
from arrayviz.trace.program.communication import Axes, Transfer, read_transfers
from arrayviz.trace.program.equations import Body, Equation, Value, flattened
from arrayviz.trace.program.specs import read_specs

_NAMING_MESHES = PLACINGS | {"jit"}


def meshes_in(given: Iterable[Any], equations: Sequence[Equation]) -> list[Axes]:
    """The meshes of several devices: among those given, and then those that equations name."""

    def named() -> Iterator[Any]:
        for equation in equations:
            if equation.primitive in _NAMING_MESHES:
                for value in equation.params.values():
                    for each in value if isinstance(value, tuple) else (value,):
                        yield getattr(each, "mesh", each)

    found = [each for each in (*given, *named()) if isinstance(each, Mesh | AbstractMesh)]
    shapes = dict.fromkeys(tuple(mesh.shape.items()) for mesh in found if mesh.size > 1)
    return [dict(each) for each in shapes]


class _Modules(NamedTuple):
    """HLO texts: with whole shapes and each value's sharding, and as it runs on one device."""

    whole: str | None
    compiled: str


class Partitioning:
    """Compiles a tagged copy of the program, when that is first needed.

    `shardings` are the arguments'. If they are not given, compiling `traced` finds them.
    """

    def __init__(
        self,
        meshes: Sequence[Axes],
        jaxpr: Any,
        body: Body,
        equations: Sequence[Equation],
        traced: Any,
        shardings: Sequence[Any] | None,
    ) -> None:
        self.meshes = meshes
        self._jaxpr, self._body, self._equations = compat.closed(jaxpr), body, equations
        self._traced, self._shardings = traced, shardings
        # The program may be shown after a `with jax.set_mesh(...)` has ended.
        is_set = not jax.sharding.get_abstract_mesh().empty
        self._ambient = jax.sharding.get_mesh() if is_set else None

    @cached_property
    def specs(self) -> Mapping[int, PartitionSpec]:
        """By the numbers of values."""
        if (text := self._modules.whole) is None:
            raise ValueError("XLA did not show the module that it partitions.")
        return read_specs(text, self._body, self._equations, self.meshes)

    @cached_property
    def transfers(self) -> tuple[Transfer, ...]:
        names = [value.name for value in self._body.inputs]
        return read_transfers(self._modules.compiled, self.meshes, self._equations, names)

    @cached_property
    def sizes(self) -> Mapping[int, int]:
        """The bytes on each device, by the numbers of values. What the compiler drops has none."""
        specs = self.specs
        made = (value for equation in self._equations for value in equation.outputs)
        sizes = {
            value.number: self._bytes_on_a_device(value, specs[value.number])
            for value in (*self._body.inputs, *made)
            if value.number in specs
        }
        for mapped in (each for each in self._equations if each.primitive == "shard_map"):
            # The shapes in its body are those on one device.
            for equation in flattened(mapped.bodies[0].equations):
                sizes.update((value.number, value.nbytes) for value in equation.outputs)
        return sizes

    def _bytes_on_a_device(self, value: Value, spec: PartitionSpec) -> int:
        sizes = {name: size for mesh in reversed(self.meshes) for name, size in mesh.items()}
        shape = list(value.shape)
        for dimension, entry in enumerate(spec):
            for axis in entry if isinstance(entry, tuple) else filter(None, [entry]):
                parts = sizes.get(axis) or int(axis.rpartition(")")[2])
                shape[dimension] = math.ceil(shape[dimension] / parts)
        return value.nbytes * math.prod(shape) // max(math.prod(value.shape), 1)

    @cached_property
    def _modules(self) -> _Modules:
        options: dict[str, Any] = {}
        with jax.set_mesh(self._ambient) if self._ambient else nullcontext():
            if (shardings := self._shardings) is None:
                compiled = self._traced.lower().compile()
                shardings = _flat(compiled.input_shardings)
                options["out_shardings"] = _flat(compiled.output_shardings)
            arguments = [
                jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type, sharding=on)
                for aval, on in zip(self._jaxpr.in_avals, shardings, strict=True)
            ]
            function = jaxpr_as_fun(tags.tagged(self._jaxpr))

            def arrayviz_tagged(*args: Any) -> Any:
                return function(*args)

            return _compile(jax.jit(arrayviz_tagged, keep_unused=True, **options).lower(*arguments))


def _compile(lowered: Any) -> _Modules:
    """Only XLA's dump has the shardings that it chose for values other than the results."""
    # JAX's cache on disk would answer the next time, with no dump, so this is kept out of it.
    setting = "jax_persistent_cache_min_compile_time_secs"
    before = getattr(jax.config, setting)
    jax.config.update(setting, math.inf)
    try:
        with TemporaryDirectory() as folder:
            compiled = lowered.compile(
                {"xla_dump_to": folder, "xla_dump_hlo_pass_re": "^spmd-partitioning$"}
            )
            dump = next(Path(folder).glob("*.before_spmd-partitioning.txt"), None)
            return _Modules(dump.read_text("utf-8") if dump else None, compiled.as_text())
    finally:
        jax.config.update(setting, before)


def _flat(shardings: Any) -> list[Any]:
    # An argument that is not used has None.
    return jax.tree.leaves(shardings, is_leaf=lambda each: each is None)
