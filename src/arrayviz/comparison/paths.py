"""Matching the paths of two containers that nest the same names in different ways."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

_NAME = re.compile(r"""[^.\[\]/(),'"\s]+""")


def names_in(path: str) -> tuple[str, ...]:
    """The same for `h.0.bias`, `h[0].bias`, `h/0/bias` and `[('h', 0, 'bias')]`."""
    return tuple(_NAME.findall(path))


def matched(actual: Collection[str], expected: Collection[str]) -> dict[str, str]:
    """For each expected path, the equal actual one, or else the only one with the same names."""
    partners = {path: path for path in expected if path in actual}
    unmatched = _by_names(path for path in actual if path not in partners)
    for names, paths in _by_names(path for path in expected if path not in partners).items():
        if len(paths) == len(unmatched[names]) == 1:
            partners[paths[0]] = unmatched[names][0]
    return {path: partners[path] for path in expected if path in partners}


def _by_names(paths: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    groups = defaultdict(list)
    for path in paths:
        groups[names_in(path)].append(path)
    return groups
