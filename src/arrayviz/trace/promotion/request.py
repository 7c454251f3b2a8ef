"""Answering typed text, which is either an expression or a list of dtypes."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from arrayviz.trace.expression import BadArgument, parse
from arrayviz.trace.promotion.dtypes import kind_of, name_of, spelled
from arrayviz.trace.promotion.evaluation import Evaluation
from arrayviz.trace.promotion.libraries import dtype_operand
from arrayviz.trace.promotion.operands import operand_of
from arrayviz.trace.promotion.records import Comparison, Join, Operand, Promotion

_MAX_DTYPES = 8
_WORD = re.compile(r"[\"']?-?[\w.]+\*?[\"']?")


def answer(
    text: str, namespace: Mapping[str, Any], *, compare: bool = False
) -> Promotion | Comparison | Join:
    """The trace of an expression or the join of dtypes. With `compare`, in every library."""
    if operands := _listed_dtypes(text, namespace):
        from arrayviz.trace.promotion import lattice

        return lattice.compare_dtypes(operands) if compare else lattice.join(operands)
    expression = parse(text, namespace)
    if not compare:
        return Evaluation(expression).run()
    from arrayviz.trace.promotion import comparison

    return comparison.compare(expression)


def _listed_dtypes(text: str, namespace: Mapping[str, Any]) -> list[Operand] | None:
    """The operands of `int8 float16`, `int8, 1.0` or `x float16`. None for an expression."""
    text = text.partition("#")[0].strip(" \t;")
    words = [word for word in re.split(r"[\s,+]+", text) if word]
    if not words or not all(map(_WORD.fullmatch, words)):
        return None
    operands = [_operand(word, namespace) for word in words]
    names_a_dtype = any(each and each.form == "dtype" for each in operands) or any(
        word not in namespace and spelled(word) for word in words
    )
    # `a + f16` is an expression with an unknown name, where `a f16` can only be a list.
    has_variable = any(each and each.form in ("array", "0-d") for each in operands)
    only_spaces = len(words) > 1 and not re.search("[,+]", text)
    if not (names_a_dtype and not (has_variable and "+" in text)) and not (
        only_spaces and all(operands)
    ):
        return None
    for word, operand in zip(words, operands, strict=True):
        if operand is None or kind_of(operand.dtype) is None:
            if not only_spaces:
                return None
            raise BadArgument(f"{word!r} is not a numeric dtype, an array or a number.")
    if len(words) > _MAX_DTYPES:
        raise BadArgument(f"Give at most {_MAX_DTYPES} dtypes.")
    return [each for each in operands if each]


def _operand(word: str, namespace: Mapping[str, Any]) -> Operand | None:
    if word in namespace:
        name = name_of(namespace[word])
        return dtype_operand(name, word) if name else operand_of(namespace[word], word)
    if name := spelled(word):
        return dtype_operand(name, name)
    try:
        return operand_of(ast.literal_eval(word), word)
    except (ValueError, SyntaxError):
        return None
