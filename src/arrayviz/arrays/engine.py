"""What a library does to have kernels run on a device: launch many, then fetch them together."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from arrayviz.arrays.boxes import Box
from arrayviz.arrays.records import Values

# kernel(xp, values, *constants, *numbers) gives a few small arrays, and never branches on values.
Kernel: TypeAlias = Callable[..., dict[str, Any]]
Results: TypeAlias = dict[str, Values]


class Job(NamedTuple):
    kernel: Kernel
    box: Box
    # A library that compiles does so for each set of constants, but not for each set of numbers.
    constants: tuple[object, ...] = ()
    numbers: tuple[int, ...] = ()


class Launched(NamedTuple):
    """Work that nothing has waited for. All tickets with an equal `fetch` go to it in one call."""

    fetch: Callable[[Sequence[Any]], list[Results]]
    ticket: object


class Engine(Protocol):
    """How one library runs kernels on one of its arrays."""

    @property
    def box_elements(self) -> int:
        """The most elements to give a kernel at once; under 2**31."""

    def launch(self, job: Job) -> Launched:
        """Starts the kernel on its box, widened to at least 32 bits."""

    def launch_copy(self) -> Launched:
        """Starts a copy of the whole array, whose result is named "values"."""

    def gather(self, indices: Sequence[Values]) -> Values: ...


def fetch_all(launched: Sequence[Launched]) -> list[Results]:
    """The results, in order, after one wait for each library and device."""
    results: dict[int, Results] = {}
    for first, (fetch, _) in enumerate(launched):
        if first not in results:
            # By equality, since not every library's devices can be hashed.
            group = [number for number, each in enumerate(launched) if each.fetch == fetch]
            results.update(zip(group, fetch([launched[n].ticket for n in group]), strict=True))
    return [results[number] for number in range(len(launched))]
