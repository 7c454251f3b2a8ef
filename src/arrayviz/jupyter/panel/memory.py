"""What holds the memory of each device."""

import gc
import sys
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.arrays.source import source_of
from arrayviz.backends import Offers, imported, offers
from arrayviz.backends.devices import HOST_MEMORY, Device
from arrayviz.jupyter.panel import output_history
from arrayviz.jupyter.panel.buffers import (
    MAPPED,
    Buffer,
    allocations,
    buffers_of,
    bytes_on_each_device,
)
from arrayviz.jupyter.panel.protocol import Json
from arrayviz.jupyter.panel.references import ArrayFinder
from arrayviz.render import numbers

_MOST_HOLDERS = 50


class Holdings:
    """The arrays that each variable, each result of a cell and each other holder keeps alive."""

    def __init__(self, shell: InteractiveShell) -> None:
        shared = (shell, getattr(shell, "kernel", None), shell.user_ns, shell.user_ns_hidden)
        history = (shell.user_ns.get("_oh"), shell.displayhook, shell.last_execution_result)
        finder = ArrayFinder([*shared, *history])

        def arrays_by_name(holders: Mapping[str, object]) -> dict[str, list[object]]:
            found = {name: finder.arrays_held_by(holder) for name, holder in holders.items()}
            return {name: arrays for name, arrays in found.items() if arrays}

        self.results = output_history.results(shell)
        self.variables = arrays_by_name(_variables(shell))
        self.history = arrays_by_name(self.results)
        self.others = arrays_by_name(_other_holders(shell))
        self.complete = finder.complete

    def arrays(self) -> list[object]:
        groups = (self.variables, self.history, self.others)
        return list(
            {id(each): each for group in groups for each in chain(*group.values())}.values()
        )


def _variables(shell: InteractiveShell) -> dict[str, object]:
    """With those that start with an underscore, which the list leaves out."""
    hidden, absent = shell.user_ns_hidden, object()
    return {
        name: value
        for name, value in dict(shell.user_ns).items()
        if value is not hidden.get(name, absent)
    }


def _other_holders(shell: InteractiveShell) -> dict[str, object]:
    holders: dict[str, object] = {"the last traceback": getattr(sys, "last_traceback", None)}
    if "arrayviz.units.calculator.session" in sys.modules:
        from arrayviz.jupyter.panel.calculating import calculator_of

        holders["ans (%units)"] = calculator_of(shell).last
    return holders


class Ledger:
    """Each allocation goes to the first of these that holds it: variables, others, the history.

    So the history is left with what releasing it would free.
    """

    def __init__(self, holdings: Holdings, live: Sequence[object]) -> None:
        arrays = {id(each): each for each in chain(holdings.arrays(), live)}
        buffers = {key: buffers_of(each) for key, each in arrays.items()}
        whole = allocations(chain(*buffers.values()))
        self._of_array = {key: {whole[each] for each in found} for key, found in buffers.items()}
        self.variables = self._by_holder(holdings.variables, set())
        taken: set[Buffer] = set().union(*self.variables.values())
        self.others = self._by_holder(holdings.others, taken)
        taken = taken.union(*self.others.values())
        self.history = self._by_holder(holdings.history, taken)
        taken = taken.union(*self.history.values())
        # The largest first, since the shards of an array are listed as arrays too.
        for array in sorted(live, key=lambda each: -len(self.of(each))):
            if unclaimed := self.of(array) - taken:
                summary = source_of(array).summary
                self.others.setdefault(f"{summary.dtype} {summary.shape}", set()).update(unclaimed)
                taken |= unclaimed

    def of(self, array: object) -> set[Buffer]:
        return self._of_array[id(array)]

    def _by_holder(
        self, held: Mapping[str, list[object]], taken: set[Buffer]
    ) -> dict[str, set[Buffer]]:
        found = {name: set().union(*map(self.of, arrays)) - taken for name, arrays in held.items()}
        return {name: buffers for name, buffers in found.items() if buffers}


def offers_in(shell: InteractiveShell, start_jax: bool) -> Offers:
    return offers(Holdings(shell).arrays(), start_jax) if imported() else {}


def device_choices(shell: InteractiveShell, start_jax: bool) -> Json:
    offered = offers_in(shell, start_jax)
    libraries = defaultdict(list)
    for library, devices in offered.items():
        for each in devices:
            libraries[each.name].append(library.name)
    return {
        "devices": [
            {"name": name, "kind": each.kind, "accelerator": each.accelerator}
            | {"libraries": libraries[name]}
            for name, each in _merged(offered).items()
        ],
        "dormant": [each.name for each in imported() if each.name == "jax" and each not in offered],
    }


def _merged(offered: Offers) -> dict[str, Device]:
    """Libraries that share a GPU each have an allocator on it."""
    by_name = defaultdict(list)
    for devices in offered.values():
        for each in devices:
            by_name[each.name].append(each)
    merged = {}
    for name, same in by_name.items():
        used = [each.used for each in same if each.used is not None]
        largest = max(same, key=lambda each: each.capacity or 0)
        merged[name] = replace(largest, used=sum(used) if used else None)
    return merged


def memory_report(
    shell: InteractiveShell, jax_has_started: bool, snapshots: Mapping[str, int]
) -> Json:
    """`snapshots` has the bytes of host memory that each of the user's snapshots takes."""
    holdings = Holdings(shell)
    offered = offers(holdings.arrays(), jax_has_started)
    ledger = Ledger(holdings, [array for library in offered for array in library.live_arrays()])
    copies = {name: {Buffer(HOST_MEMORY.name, id(name), 0, n)} for name, n in snapshots.items()}
    groups = {
        "variables": _Group(ledger.variables),
        "history": _Group(ledger.history),
        "others": _Group(ledger.others),
        "snapshots": _Group(copies),
    }
    devices = _merged(offered)
    known = {each.name: each for each in (HOST_MEMORY, MAPPED)}
    for name in sorted({name for group in groups.values() for name in group.totals}):
        devices.setdefault(name, known.get(name) or Device(name, ""))
    return {
        "devices": [_device_report(device, groups) for device in devices.values()],
        "releasable": _amount(groups["history"].totals.total()),
        "complete": holdings.complete,
        "jax": any(each.name == "jax" for each in offered),
    }


class _Group:
    """Holders of one kind. What several of them share counts once in the total."""

    def __init__(self, held: Mapping[str, set[Buffer]]) -> None:
        self.totals = bytes_on_each_device(set().union(*held.values()))
        self._holders = {name: bytes_on_each_device(buffers) for name, buffers in held.items()}

    def on(self, device: str) -> Json:
        sizes = Counter({name: held[device] for name, held in self._holders.items()})
        largest = (+sizes).most_common()
        return _amount(self.totals[device]) | {
            "holders": [{"name": name} | _amount(n) for name, n in largest[:_MOST_HOLDERS]],
            "more": len(largest[_MOST_HOLDERS:]),
        }


def _device_report(device: Device, groups: Mapping[str, _Group]) -> Json:
    counted = sum(group.totals[device.name] for group in groups.values())
    return {
        "name": device.name,
        "kind": device.kind,
        "used": _amount(counted if device.used is None else device.used),
        "capacity": _amount(device.capacity) if device.capacity else None,
    } | {name: group.on(device.name) for name, group in groups.items()}


def _amount(nbytes: int) -> Json:
    return {"nbytes": nbytes, "size": numbers.size(nbytes)}


def release(shell: InteractiveShell) -> Json:
    """Forgets the results that hold memory which nothing else does, and sees what that frees."""
    doomed, witnesses = _releasable(shell)
    output_history.forget(shell, doomed)
    # A model's objects often refer to each other.
    gc.collect()
    kept = {buffer for buffer, array in witnesses if array() is not None}
    freed = {buffer for buffer, _ in witnesses} - kept
    return {
        "freed": _amount(sum(each.nbytes for each in freed)),
        "kept": _amount(sum(each.nbytes for each in kept)),
    }


def _releasable(
    shell: InteractiveShell,
) -> tuple[set[int], list[tuple[Buffer, Callable[[], object]]]]:
    """The ids of those results, and weak references to the arrays that have their memory."""
    holdings = Holdings(shell)
    ledger = Ledger(holdings, [])
    witnesses: list[tuple[Buffer, Callable[[], object]]] = [
        (buffer, weakref.ref(array) if type(array).__weakrefoffset__ else _gone)
        for name, buffers in ledger.history.items()
        for array in holdings.history[name]
        for buffer in ledger.of(array) & buffers
    ]
    return {id(holdings.results[name]) for name in ledger.history}, witnesses


def _gone() -> None:
    """Stands for a weak reference to an array whose type allows none."""
