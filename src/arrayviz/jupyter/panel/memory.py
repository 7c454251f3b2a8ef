"""What holds the memory of each device."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.arrays.memory import bytes_by_device
from arrayviz.arrays.source import source_of
from arrayviz.jupyter.namespace import user_variables
from arrayviz.jupyter.panel.devices import JAX, Offers, imported, offers
from arrayviz.jupyter.panel.devices.library import HOST, Buffers, Device, Library
from arrayviz.jupyter.panel.protocol import Json
from arrayviz.jupyter.panel.rows import arrays_in
from arrayviz.render import numbers

_MOST_HOLDERS = 50


def offers_in(shell: InteractiveShell, start_jax: bool) -> Offers:
    if not imported():
        return {}
    held = _arrays_by_name(user_variables(shell) | _hidden_variables(shell))
    return offers(_all(held), start_jax)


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
        "dormant": [JAX.name] if JAX in imported() and JAX not in offered else [],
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


def memory_report(shell: InteractiveShell) -> Json:
    named = _arrays_by_name(user_variables(shell))
    hidden = _arrays_by_name(_hidden_variables(shell))
    offered = offers(_all(named | hidden))
    variables: dict[str, Counter[str]] = defaultdict(Counter)
    for name, arrays in named.items():
        for device, nbytes in _bytes(arrays).items():
            variables[device][name] = nbytes
    in_variables = _bytes(_all(named))
    unnamed = _unnamed(named, hidden, offered)
    devices = _merged(offered)
    for name in (*variables, *unnamed):
        devices.setdefault(name, HOST if name == HOST.name else Device(name, ""))
    return {
        "devices": [
            _device_report(device, in_variables.get(name, 0), variables[name], unnamed[name])
            for name, device in devices.items()
        ]
    }


def _device_report(
    device: Device, named: int, variables: Counter[str], unnamed: Counter[str]
) -> Json:
    used = named + unnamed.total() if device.used is None else device.used
    return {
        "name": device.name,
        "kind": device.kind,
        "used": _amount(used),
        "capacity": _amount(device.capacity) if device.capacity else None,
        "named": _amount(named),
        "unnamed": _amount(unnamed.total()),
        "variables": _largest(variables),
        "strays": _largest(unnamed),
    }


def _amount(nbytes: int) -> Json:
    return {"nbytes": nbytes, "size": numbers.size(nbytes)}


def _largest(holders: Counter[str]) -> list[Json]:
    found = holders.most_common()
    if rest := found[_MOST_HOLDERS:]:
        found[_MOST_HOLDERS:] = [(f"{len(rest):,} more", sum(nbytes for _, nbytes in rest))]
    return [{"name": name} | _amount(nbytes) for name, nbytes in found]


def _hidden_variables(shell: InteractiveShell) -> dict[str, object]:
    """IPython's own references to results, and the names that the list leaves out."""
    namespace = dict(shell.user_ns)
    results = {f"Out[{count}]": value for count, value in dict(namespace.get("_oh", {})).items()}
    if "arrayviz.units.calculator.session" in sys.modules:
        from arrayviz.jupyter.panel.calculating import calculator_of

        results["ans (%units)"] = calculator_of(shell).last
    return results | {
        name: value
        for name, value in namespace.items()
        if name.startswith("_") and name not in ("_oh", "_ih") and not name[1:].isdigit()
    }


def _arrays_by_name(variables: Mapping[str, object]) -> dict[str, list[object]]:
    return {name: arrays for name, value in variables.items() if (arrays := arrays_in(value)[0])}


def _all(held: Mapping[str, list[object]]) -> list[object]:
    return [array for arrays in held.values() for array in arrays]


def _bytes(arrays: Iterable[object]) -> dict[str, int]:
    return bytes_by_device(map(source_of, {id(each): each for each in arrays}.values()))


def _unnamed(
    named: Mapping[str, list[object]],
    hidden: Mapping[str, list[object]],
    libraries: Iterable[Library],
) -> dict[str, Counter[str]]:
    """On each device, the bytes that no variable names, by what is known of their holder."""
    holders: dict[Any, list[str]] = defaultdict(list)
    sizes: Buffers = {}
    for name, arrays in hidden.items():
        for key, size in _buffers(arrays, libraries).items():
            holders[key].append(name)
            sizes[key] = size
    # The largest first, since the shards of an array are listed as arrays too.
    live = [array for library in libraries for array in library.live_arrays()]
    for source, array in sorted(
        zip(map(source_of, live), live, strict=True), key=lambda pair: -pair[0].summary.nbytes
    ):
        for key, size in _buffers([array], libraries).items():
            if key not in sizes:
                holders[key], sizes[key] = [f"{source.summary.dtype} {source.summary.shape}"], size
    accounted = _buffers(_all(named), libraries)
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for key, (device, nbytes) in sizes.items():
        if key not in accounted:
            found[device][", ".join(holders[key])] += nbytes
    return found


def _buffers(arrays: list[object], libraries: Iterable[Library]) -> Buffers:
    found: Buffers = {}
    for array in arrays:
        own = {key: size for each in libraries for key, size in each.buffers(array).items()}
        if not own and (source := source_of(array)).owner and source.summary.placement.shards:
            own = {source.owner[0]: (source.summary.placement.devices[0], source.owner[1])}
        found |= own
    return found
