"""Why a function was traced or compiled again."""

from dataclasses import dataclass, field

from arrayviz.source import SourceSpan
from arrayviz.trace.recompiles.misses import Miss
from arrayviz.trace.recompiles.records import Change
from arrayviz.trace.recompiles.signature import Signature, differences

Identity = tuple[str, SourceSpan | None]


@dataclass
class Attempt:
    """A build, while the facts about it come in."""

    # JAX's name for it, which its reports carry.
    name: str
    call: SourceSpan | None
    identity: Identity
    traced: bool = False
    miss: Miss | None = None
    signature: Signature | None = None
    parameters: list[str] = field(default_factory=list)
    given: Signature = field(default_factory=dict)
    transformation: str | None = None
    inside: "Attempt | None" = None
    is_control_flow: bool = False
    # Whether the code that defines it can run again.
    is_local: bool = True
    compiles: int = 0
    trace_seconds: float = 0
    compile_seconds: float = 0


def reasons(now: Attempt, last: Attempt | None, defined_before: bool) -> list[Change]:
    """`last` is the latest build of the same code; `defined_before`, whether it had a namesake."""
    if now.miss and now.miss.is_new_function:
        is_repeat = defined_before or (last and not _is_another_use(now, last))
        return [Change("new function object" if is_repeat else "first call")]
    changes = []
    if last and last.signature is not None and now.signature is not None:
        changes = differences(last.signature, now.signature)
    if last:
        shared = now.given.keys() & last.given.keys()
        old, new = ({p: s for p, s in each.given.items() if p in shared} for each in (last, now))
        # Under `vmap` or `pmap` the function does not see the axis whose size changed.
        needs_types = not changes and (now.traced or now.is_control_flow)
        changes += [
            each for each in differences(old, new) if needs_types or each.kind == "sharding"
        ]
    if not changes and now.miss:
        changes = now.miss.changes(now.signature or {})
        if now.name == "<lambda>" or defined_before or last:
            changes = [_as_new_function(change, now.miss) for change in changes]
    return changes or _without_evidence(now, last)


def _is_another_use(now: Attempt, last: Attempt) -> bool:
    """`jit(f)` in one place and `jit(grad(f))` in another are two programs, not a repeat."""
    return not now.is_local and bool(now.call and last.call and now.call.text != last.call.text)


def _as_new_function(change: Change, miss: Miss) -> Change:
    """equinox passes the function itself to `jit` as a static argument."""
    if change.kind == "static argument" and not change.before and "<function" in miss.text:
        return Change("new function object")
    return change


def _without_evidence(now: Attempt, last: Attempt | None) -> list[Change]:
    if now.is_control_flow:
        return [Change("new function object" if last else "first call")]
    if now.miss and now.miss.is_new_use and not last:
        return [Change("first call")]
    if now.traced:
        return [Change("unknown" if last or now.miss else "first call")]
    if now.transformation:
        return [Change("transformation", after=f"called under {now.transformation}")]
    # The trace was reused, so the types are the same: what is left is where the arrays are.
    placed = [(path, facts["sharding"].text) for path, facts in now.given.items()]
    committed = [(path, text) for path, text in placed if text != "uncommitted"]
    if last or not committed:
        return [Change("unknown", after="an earlier trace was compiled, or jit's options changed")]
    return [Change("sharding", path, "", text) for path, text in committed]
