"""JAX's own account of a cache miss, as `jax_explain_cache_misses` logs it.

It is the only witness of calls made before the watch began. But it compares with an earlier call
of its own choosing and names one kind of change, so it is asked only when nothing else is known.
"""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import jax

from arrayviz.trace.recompiles.records import NOT_EQUAL, Change, Kind
from arrayviz.trace.recompiles.signature import Signature, differing_parts

_MISS = "TRACING CACHE MISS"
_EXPLANATIONS = (_MISS, "PERSISTENT COMPILATION CACHE MISS", "Not writing persistent cache entry")
_FUNCTION = re.compile(r"^ +(?:for (.+?)|(.+?) id=\d+)(?: defined at (.+?)(?::\d+)?)?$", re.M)
_TYPES = re.compile(
    r"\* at (?!input path)(.+?), now (\S+\[.*) and before (\S+\[.*?)(?:http.*)?$", re.M
)
_TYPE = re.compile(r"(.+?)\[(.*?)\](.*?)(?:\{weak_type=(\w+)\})?")
_TREE = re.compile(r"\* at input path (.*?), now (.*?) and before (.*?), so ", re.S)
_SETTING = re.compile(r"\* (\w+) differs: now (.*) and before (.*)")
_METADATA = " with pytree metadata "
_DTYPES = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}


class Miss(NamedTuple):
    name: str
    file: str | None
    text: str

    @property
    def is_new_function(self) -> bool:
        return "never seen function" in self.text

    @property
    def is_new_use(self) -> bool:
        """Whether it was traced before for something else, such as the body of a loop."""
        return "Debug info doesn't match" in self.text

    def changes(self, signature: Signature) -> list[Change]:
        """`signature` is this call's, and gives the arguments the names that the user knows."""
        if self.is_new_use:
            return []
        found = [
            Change("setting", name, old, new) for name, new, old in _SETTING.findall(self.text)
        ]
        for path, new, old in _TYPES.findall(self.text):
            now, was = _type_facts(new), _type_facts(old)
            found += [Change(k, path, was[k], now[k]) for k in now if now[k] != was.get(k, now[k])]
        found += [
            _tree_change(at, new, old, signature) for at, new, old in _TREE.findall(self.text)
        ]
        if not found and "Tracing context doesn't match" in self.text:
            return [Change("setting", after="a JAX option or context manager")]
        return [_renamed(change, signature) for change in found] or _suspects(signature)


@contextmanager
def listening(listener: Callable[[Miss], None]) -> Iterator[None]:
    """Passes on each miss as it happens. The user's handlers get what they would have got."""
    wanted = jax.config.jax_explain_cache_misses  # type: ignore[attr-defined]

    def filter_at(level: int) -> Callable[[logging.LogRecord], bool]:
        def passes(record: logging.LogRecord) -> bool:
            text = str(record.msg)
            if text.startswith(_MISS) and (match := _FUNCTION.search(text)):
                listener(Miss(match[1] or match[2], match[3], text))
            is_ours = record.levelno == logging.WARNING and text.startswith(_EXPLANATIONS)
            return record.levelno >= level and (wanted or not is_ours)

        return passes

    with ExitStack() as undo:
        for name, logger in list(logging.root.manager.loggerDict.items()):
            if name.startswith("jax.") and isinstance(logger, logging.Logger):
                silenced = name.endswith(".partial_eval") and not logger.isEnabledFor(
                    logging.WARNING
                )
                passes = filter_at(logger.getEffectiveLevel() if silenced else 0)
                logger.addFilter(passes)
                undo.callback(logger.removeFilter, passes)
                if silenced:
                    undo.callback(logger.setLevel, logger.level)
                    logger.setLevel(logging.WARNING)
        undo.enter_context(jax.explain_cache_misses(True))
        yield


def _type_facts(text: str) -> dict[Kind, str]:
    """From a type such as `f32[8@i,3]{weak_type=True}`."""
    if not (match := _TYPE.fullmatch(text.strip())):
        return {}
    dtype, axes, mesh, weak = match.groups()
    sizes = re.findall(r"(?:^|,)(\d+)", axes)
    return {
        "shape": str(tuple(map(int, sizes))),
        "dtype": re.sub(r"^[a-z]+(?=\d)", lambda kind: _DTYPES.get(kind[0], kind[0]), dtype),
        "weak type": "weak" if weak == "True" else "strong",
        "sharding": " ".join([*re.findall(r"@[^,]+", axes), mesh]).strip() or "no mesh",
    }


def _tree_change(path: str, new: str, old: str, signature: Signature) -> Change:
    names = [name for name in signature if name.isidentifier()]
    if match := re.match(r"\[0\]\[(\d+)\]|\[1\]\['(\w+)'\]", path):
        known = match[2] or (names[int(match[1])] if int(match[1]) < len(names) else "")
        path = known + path[match.end() :]
    else:
        path = "arguments"
    (cls, _, after), (old_cls, _, before) = new.partition(_METADATA), old.partition(_METADATA)
    if cls.endswith("Quantity'>") and before and after:
        return Change("unit", path, before.replace("'", ""), after.replace("'", ""))
    if cls.endswith("Quantity'>") != old_cls.endswith("Quantity'>"):
        sides = ("no unit", "a unit") if cls.endswith("Quantity'>") else ("a unit", "no unit")
        return Change("unit", path, *sides)
    if not (before and after):
        return Change(
            "structure", path, *(re.sub(r"<class '(.*?)'>", r"\1", s) for s in (old, new))
        )
    before, after = differing_parts(before, after)
    if before.startswith("0x") and after.startswith("0x"):
        return Change("static argument", path, "", f"another object{NOT_EQUAL}")
    return Change("static argument", path, before, after)


def _suspects(signature: Signature) -> list[Change]:
    """Some versions of JAX cannot explain a change of static data, which is then all it can be."""
    kinds: tuple[Kind, ...] = ("static argument", "unit")
    suspects = [
        Change(kind, path, "", f"now {facts[kind].text}")
        for path, facts in signature.items()
        for kind in kinds
        if kind in facts and facts[kind].text != "None"
    ]
    if len(suspects) < 2:
        return suspects
    values = ", ".join(
        f"{each.argument}={each.after.removeprefix('now ')}" for each in suspects[:8]
    )
    present = [kind for kind in kinds if any(each.kind == kind for each in suspects)]
    return [Change(kind, "", "", f"one of {values}") for kind in present]


def _renamed(change: Change, signature: Signature) -> Change:
    """JAX's paths are those of any wrapper, such as equinox's, around the user's function."""
    matches = [
        change._replace(argument=path)
        for path, facts in signature.items()
        if change.kind in facts and facts[change.kind].text == change.after
    ]
    if not matches and change.kind == "static argument":
        # To equinox, a unit is part of a static argument.
        unit = Change("unit", change.argument, change.before.strip("'"), change.after.strip("'"))
        return renamed if (renamed := _renamed(unit, signature)) != unit else change
    return matches[0] if len(matches) == 1 else change
