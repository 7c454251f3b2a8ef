"""Finding a variable by its path, with no text evaluated."""

from collections import Counter
from collections.abc import Iterator, Mapping

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.containers import children, is_container
from arrayviz.arrays.source import source_of
from arrayviz.jupyter.panel.protocol import Path, Refusal


def named_children(parent: object) -> Iterator[tuple[str, object]]:
    """The children of a container or the fields of a structured array, each with its own step."""
    if is_array(parent):
        yield from children(dict(source_of(parent).fields))
    elif is_container(type(parent)):
        # Long keys are shortened in a step, and different keys can print alike.
        seen: Counter[str] = Counter()
        for step, child in children(parent):
            seen[step] += 1
            yield (step if seen[step] == 1 else f"{step} #{seen[step]}"), child


def resolve(namespace: Mapping[str, object], path: Path) -> object:
    try:
        found = namespace[path[0]]
        for step in path[1:]:
            found = next(child for name, child in named_children(found) if name == step)
    except (LookupError, StopIteration):
        raise Refusal(f"{''.join(path)[:200]} is not defined.") from None
    return found
