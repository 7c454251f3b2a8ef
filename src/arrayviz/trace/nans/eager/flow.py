"""The labels of an operation's results.

No operator has a rule of its own. One that moves elements is run on the labels. One that mixes
them is run again with the NaNs and infinities of each source alone, to see where those go.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.trace.nans.eager.ledger import Ledger
from arrayviz.trace.nans.eager.sources import (
    BACKWARD,
    FINITE,
    Kind,
    Labels,
    Rank,
    Source,
    Step,
    compact,
    sources_of,
)
from arrayviz.trace.nans.values import Numbers, dtype_name, is_finite, is_inexact, on_host

# Each costs one more run of the operation. Later sources count as one.
_MOST_SOURCES = 6
_GOLDEN_RATIO = 0.6180339887

Operands = Sequence[Labels | None]


def follow(ledger: Ledger, step: Step, results: Sequence[Numbers]) -> None:
    """Labels the results of a step, of which at least one is not finite."""
    # A Python number that nothing has labelled is written in the code.
    literals = [
        each for each in step.operands if type(each) in (float, complex) and not ledger.knows(each)
    ]
    labels = [
        None if any(each is literal for literal in literals) else ledger.read(each, step.where)
        for each in step.operands
    ]
    outputs = {at: on_host(each) for at, each in enumerate(results) if not is_finite(each)}
    inherited = _inherited(step, labels, outputs) if any(labels) else {}
    for position, values in outputs.items():
        given = Labels(inherited[position], sources_of(labels)) if inherited else None
        if given and _is_filled_by_one_nan(values, given):
            numbers, sources = given
        else:
            numbers, sources = _settled(
                ledger, step, position, results[position], values, given, literals
            )
        if numbers.size and (least := compact(numbers).min()) == compact(numbers).max():
            numbers = np.asarray(least)
        if step.where.backward:
            numbers = np.asarray(np.floor(numbers) + BACKWARD)
        ledger.write(results[position], Labels(numbers, sources))


def _is_filled_by_one_nan(values: Values, given: Labels) -> bool:
    numbers = compact(given.numbers)
    is_one_nan = numbers.size == 1 and numbers.item() < Rank.COMPUTED_INF.first_label
    return is_one_nan and bool(np.isnan(values).all())


def _settled(
    ledger: Ledger,
    step: Step,
    position: int,
    result: Numbers,
    values: Values,
    given: Labels | None,
    literals: list[complex],
) -> Labels:
    """The given labels where they account for an element, and new ones elsewhere.

    An infinity does not account for a NaN, so that the step that turns one into the other is found.
    """
    nan, inf = np.isnan(values), np.isinf(values)
    numbers = np.full(values.shape, FINITE)
    sources: set[Source] = set()
    if given:
        is_nan = given.numbers < Rank.COMPUTED_INF.first_label
        is_unwritten = given.numbers >= Rank.UNWRITTEN.first_label
        fits = (nan & (is_nan | is_unwritten)) | (inf & ~is_nan)
        np.copyto(numbers, given.numbers, where=fits)
        sources |= given.sources
    unexplained = numbers == FINITE
    for rank, test, new in ((Rank.NAN, np.isnan, nan), (Rank.COMPUTED_INF, np.isinf, inf & ~nan)):
        if not (new := new & unexplained).any():
            continue
        facts = {
            "where": step.where,
            "dtype": dtype_name(result),
            "step": step._replace(operands=[]),
        }
        if test(literals).any() or not (step.operands or step.remark):
            written = Rank.GIVEN_INF if rank is Rank.COMPUTED_INF else rank
            source = ledger.new_source(written, "constant", values, **facts)
        else:
            source = ledger.new_source(rank, "operation", values, **facts)
            source.step, source.position, source.inherited = step, position, given
            source.operands = tuple(on_host(each).copy() for each in step.operands)
        numbers[new] = source.start + np.flatnonzero(new)
        sources.add(source)
    return Labels(numbers, frozenset(sources))


def _inherited(step: Step, labels: Operands, outputs: dict[int, Values]) -> dict[int, Values]:
    """For each output, the least label among the elements that each of its own comes from."""
    numbers = [each.numbers for each in labels if each]
    # An operator may refuse other values or dtypes, and then the rule for unknown ones is left.
    with suppress(Exception), np.errstate(all="ignore"):
        if step.kind is Kind.ELEMENTWISE:
            least = reduce(np.minimum, map(compact, numbers))
            return {at: np.broadcast_to(least, each.shape) for at, each in outputs.items()}
        if step.again:
            rule = _moved if step.kind is Kind.MOVING else _mixed
            return rule(step, labels, outputs)
    return {at: _unknown(numbers, each.shape) for at, each in outputs.items()}


def _unknown(numbers: list[Values], shape: tuple[int, ...]) -> Values:
    """The same element of an operand of the same shape, if it is labelled; otherwise any."""
    anywhere = min(each.min() for each in numbers)
    same = reduce(np.minimum, (each for each in numbers if each.shape == shape), np.array(FINITE))
    return np.broadcast_to(np.where(same == FINITE, anywhere, same), shape)


def _moved(step: Step, labels: Operands, outputs: dict[int, Values]) -> dict[int, Values]:
    assert step.again
    replaced = {
        id(operand): found.numbers if found else np.full(np.shape(operand), FINITE)
        for operand, found in zip(step.operands, labels, strict=True)
        if is_inexact(operand)
    }
    moved = step.again(replaced, True)
    if any(moved[at].dtype != float or moved[at].shape != outputs[at].shape for at in outputs):
        raise ValueError("It does more than move its operands' elements.")
    # What it fills in by itself, such as the -inf of a mask, is no label.
    return {at: np.where(np.isfinite(moved[at]), moved[at], FINITE) for at in outputs}


def _mixed(step: Step, labels: Operands, outputs: dict[int, Values]) -> dict[int, Values]:
    least: dict[Source, float] = {}
    for each in filter(None, labels):
        for source, label in each.least_of_each_source().items():
            least[source] = min(label, least.get(source, FINITE))
    *earlier, last = sorted(least, key=least.__getitem__)[:_MOST_SOURCES]
    if not earlier and any(compact(each.numbers).max() < FINITE for each in labels if each):
        # Nothing in one of the operands is finite, so no other cause could be told from it.
        return {at: np.broadcast_to(least[last], each.shape) for at, each in outputs.items()}
    alone = _with_only(None, step, labels)
    found = {at: np.full(each.shape, FINITE) for at, each in outputs.items()}
    # What comes out the same with finite operands is the operation's own doing.
    owed = {
        at: ~((alone[at] == each) | (np.isnan(alone[at]) & np.isnan(each)))
        for at, each in outputs.items()
    }
    for source in earlier:
        results = _with_only(source, step, labels)
        for at in outputs:
            reached = owed[at] & ~np.isfinite(results[at])
            np.copyto(found[at], least[source], where=reached)
            owed[at] = owed[at] & ~reached
    return {at: np.where(owed[at], least[last], found[at]) for at in outputs}


def _with_only(kept: Source | None, step: Step, labels: Operands) -> list[Values]:
    """The results if the NaNs and infinities of every other source were ordinary numbers."""
    assert step.again
    replaced = {}
    for operand, found in zip(step.operands, labels, strict=True):
        if found:
            others = found.numbers < FINITE
            others = others & ~kept.owns(found.numbers) if kept else others
            values = replaced[id(operand)] = np.array(on_host(operand))
            # They differ, or a matrix of them would be singular and their variance zero.
            values[others] = 0.5 + np.flatnonzero(others) * _GOLDEN_RATIO % 1 / 2
    return step.again(replaced, False)
