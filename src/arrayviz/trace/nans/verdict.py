"""The culprit of a run, whichever library made the NaN and whichever others it went through."""

import cmath
from dataclasses import replace

import numpy as np

from arrayviz.trace.nans.blame import blame
from arrayviz.trace.nans.culprit import index_text
from arrayviz.trace.nans.eager.culprit import culprit_of
from arrayviz.trace.nans.eager.ledger import owner_of
from arrayviz.trace.nans.eager.sources import FINITE, Labels, Rank, Where, compact
from arrayviz.trace.nans.reach import Named
from arrayviz.trace.nans.records import Culprit
from arrayviz.trace.nans.run import Run, is_jax_array
from arrayviz.trace.nans.values import Numbers, library_of, same_numbers

# The culprit, and whether it is from a replay of JAX's equations.
Verdict = tuple[Culprit, bool]


class Unchecked(Exception):
    """The result cannot be called finite. The message says what it is."""


def verdict(run: Run) -> tuple[Culprit | None, bool]:
    for leaves, is_state in ((run.results, False), (run.state, True)):
        found = [
            _in_jax(run, [pair for pair in leaves if is_jax_array(pair[1])]),
            _in_eager(run, [pair for pair in leaves if not is_jax_array(pair[1])], is_state),
        ]
        # An infinity that code stores on purpose, as a mask or a best loss so far, is no fault.
        faults = [each for each in found if each and not (is_state and _is_intended(each[0]))]
        if faults:
            culprit, is_jaxs = max(faults, key=lambda each: _ends_as_nan(each[0]))
            if run.error:
                return replace(culprit, reaches="", error=run.error), False
            return culprit, is_jaxs
    if run.decided and (found_on_the_way := _in_eager(run, [run.decided], False)):
        return replace(found_on_the_way[0], reaches="", decides=run.decided[0]), False
    kind = type(run.value).__name__
    for path, what in run.returned.unread:
        holding = "" if path == "result" else f"{kind} in which {path} is a "
        raise Unchecked(f"a {holding}{what}, which cannot be checked.")
    if not run.returned.has_numbers and (run.value is not None or not run.has_state):
        raise Unchecked(f"a {kind}, with no array or number to check.")
    return None, False


def _ends_as_nan(culprit: Culprit) -> bool:
    return cmath.isnan(culprit.value) or culprit.becomes_nan is not None


def _is_intended(culprit: Culprit) -> bool:
    return culprit.origin == "constant" and not _ends_as_nan(culprit)


def _in_jax(run: Run, leaves: Named) -> Verdict | None:
    if not leaves:
        return None
    found, array = blame(run.tape, leaves)
    if found.origin == "constant":
        # What NumPy has computed during the call is a constant to JAX.
        for values, labels in reversed(run.host.given_to_jax):
            if same_numbers(values.astype(found.dtype), array):
                earlier = culprit_of(labels, float(labels.numbers[found.index]))
                return replace(earlier, reaches=found.reaches), False
    return found, True


def _in_eager(run: Run, leaves: Named, is_state: bool) -> Verdict | None:
    labelled = [(path, _labels(run, leaf, is_state)) for path, leaf in leaves]
    least = [(compact(labels.numbers).min(), path, labels) for path, labels in labelled if labels]
    label, path, labels = min(least, key=lambda each: each[0], default=(FINITE, "", None))
    if not labels or label == FINITE:
        return None
    numbers = compact(labels.numbers)
    reaches = path + index_text(np.unravel_index(numbers.argmin(), numbers.shape))
    source = labels.source_at(label)
    is_unseen = source.holder is not None or (source.step and source.step.remark)
    if is_unseen and not source.path and library_of(source.holder) != "torch":
        # Its values may have come out of JAX, as those of `float(loss)` do.
        value = source.holder if is_jax_array(source.holder) else source.values
        if run.tape.has_made(value) and (earlier := _in_jax(run, [(path, value)])):
            return replace(earlier[0], reaches=reaches), earlier[1]
    return replace(culprit_of(labels, float(label)), reaches=reaches), False


def _labels(run: Run, leaf: Numbers, is_state: bool) -> Labels | None:
    ledger = run.ledger
    if type(leaf) is float and not ledger.knows(leaf) and same_numbers(leaf, ledger.extracted or 0):
        # torch gives Python a copy of the number that it took out of a tensor.
        leaf = ledger.extracted
    labels = ledger.read(leaf, Where())
    if labels is None or not is_state:
        return labels
    # State may have parts that are yet to be filled, or that the call found as it left them.
    is_own_excused = run.returned.has_numbers and ledger.was_written(leaf)
    numbers = labels.numbers
    for source in labels.sources:
        is_own = source.path is not None and owner_of(source.holder) is owner_of(leaf)
        if source.rank is Rank.UNWRITTEN or (is_own and is_own_excused):
            numbers = np.where(source.owns(numbers), FINITE, numbers)
    return labels._replace(numbers=numbers)
