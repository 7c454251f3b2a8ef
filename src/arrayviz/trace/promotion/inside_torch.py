"""What torch does to dtypes inside a function or a module, seen while that runs."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.overrides import enable_reentrant_dispatch

from arrayviz.trace import torch_watch
from arrayviz.trace.promotion.conversions import conversion_hazard
from arrayviz.trace.promotion.families import ELEMENTWISE, MIXING, SYNONYMS, WITHOUT_POLES
from arrayviz.trace.promotion.hazards import hazards_of
from arrayviz.trace.promotion.operands import MAX_CHECKED, Term, host_values, operand_of
from arrayviz.trace.promotion.operation import Operation
from arrayviz.trace.promotion.records import Step
from arrayviz.trace.shapes import MOST_OPERANDS, Operands, Shaped, is_about_shapes
from arrayviz.trace.torch_watch import Site

_CASTS = {"to", "type_as", "copy"}
_CHECKED = WITHOUT_POLES | ELEMENTWISE
_TOO_LARGE = f"Its tensors of more than {MAX_CHECKED:,} elements were not checked."
_BACKWARD_CAST = "The backward pass undoes a cast made on this line."


class _Cast(NamedTuple):
    """A cast whose reason is not known until the next operation shows who wanted it."""

    step: Step
    site: Site
    is_autocast_on: bool


class InsideTorch:
    """Collects a step for each distinct cast, promotion or fault at each place."""

    def __init__(self, variables: Mapping[str, object], earlier: "InsideTorch | None") -> None:
        """`earlier` watched another call in the expression, which may be the forward pass."""
        self._variables = variables
        self._graph: torch_watch.Graph = earlier._graph if earlier else torch_watch.Graph()
        self.notes: tuple[str, ...] = ()
        self.has_seen_any = False
        self._failed_module: str | None = None
        self._failed_operands: tuple[Shaped, ...] = ()
        self._running: torch_watch.Operation | None = None
        self._steps: dict[tuple[Any, ...], Step] = {}
        self._casts: list[_Cast] = []
        # Copies of what the running operation overwrites, by the id of the original.
        self._saved: dict[int, torch.Tensor] = {}

    @property
    def steps(self) -> list[Step]:
        return list(self._steps.values())

    @contextmanager
    def watching(self) -> Iterator[None]:
        with torch_watch.watching(
            self._after, self._variables, self._before, self._graph
        ) as modules:
            try:
                yield
            except Exception as error:
                self._failed_module = str(modules.that_raised(error) or "") or None
                if self._running and is_about_shapes(error):
                    self._failed_operands = _shaped(self._running)
                raise
            finally:
                self._explain_casts(None)

    def completed(self, failure: Step) -> Step:
        """With the module that raised, and the operands that the source has no names for."""
        named = failure.shapes[-1].arrays if failure.shapes else ()
        more = (Operands(None, self._failed_operands),) * (len(named) < len(self._failed_operands))
        return replace(failure, module=self._failed_module, shapes=failure.shapes + more)

    def _before(self, operation: torch_watch.Operation) -> None:
        self.has_seen_any, self._saved, self._running = True, {}, operation
        if operation.written and _name_of(operation) in _CHECKED:
            small = (each for each in operation.written if each.numel() <= MAX_CHECKED)
            self._saved = {id(each): each.clone() for each in small}

    def _after(self, operation: torch_watch.Operation) -> None:
        self._running = None
        if operation.is_uninitialised:
            # Any content is right for it, and what happens to lie there must not be a hazard.
            if not operation.written and not operation.outputs[0].is_quantized:
                operation.outputs[0].zero_()
        elif operation.outputs and not operation.is_view:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                if operation.name in _CASTS:
                    self._check_cast(operation)
                else:
                    self._explain_casts(operation)
                    self._check_arithmetic(operation)

    def _check_cast(self, operation: torch_watch.Operation) -> None:
        before, after = operation.args[operation.name == "copy"], operation.outputs[0]
        if not torch.is_tensor(before) or before.dtype == after.dtype:
            return
        source, result = self._term(before), self._term(after)
        values = host_values(before, source.operand)
        hazard = (
            None if values is None else conversion_hazard(values, result.operand.dtype, asked=True)
        )
        step = Step("", (source.operand,), result.operand, "", (hazard,) if hazard else ())
        if operation.gradient:
            is_undoing = operation.gradient.node.startswith(("ToCopy", "CopyBackwards"))
            reason = _BACKWARD_CAST if is_undoing else "Implicit cast, in the backward pass."
            self._add(replace(step, reason=reason), operation.site)
            return
        if self._casts and self._casts[0].site != operation.site:
            self._explain_casts(None)
        # Autocast is off below itself, where operations are watched.
        with enable_reentrant_dispatch():
            is_on = torch.is_autocast_enabled(after.device.type) if not after.is_meta else False
        self._casts.append(_Cast(step, operation.site, is_on))

    def _explain_casts(self, following: torch_watch.Operation | None) -> None:
        """A cast is implicit if the same call goes on to compute something."""
        casts, self._casts = self._casts, []
        for step, site, is_autocast_on in casts:
            reason = "Explicit cast."
            if following and following.site == site and not following.gradient:
                kind = "Autocast" if is_autocast_on else "Implicit cast"
                reason = f"{kind}, for {following.name.lstrip('_')}."
            self._add(replace(step, reason=reason), site)

    def _check_arithmetic(self, operation: torch_watch.Operation) -> None:
        name, result = _name_of(operation), operation.outputs[0]
        tensors = [each for each in operation.inputs if each is not operation.kwargs.get("out")]
        arrays = [each for each in tensors[name == "where" :] if each.ndim]
        converted = next((each for each in arrays if each.dtype != result.dtype), None)
        promotes = name in MIXING and converted is not None and result.dtype is not torch.bool
        if not promotes and not (name in _CHECKED and any(map(_is_suspect, operation.outputs))):
            return
        is_elementwise = torch.Tag.pointwise in operation.function.tags
        values = [*operation.args, operation.kwargs.get("alpha")] if is_elementwise else tensors
        values = [values[1], values[0], *values[2:]] if operation.name == "rsub" else values
        saved = (self._saved.get(id(each), each) for each in values)
        terms = [self._term(each) for each in saved if operand_of(each)]
        for output in operation.outputs:
            outcome = self._term(output)
            found = hazards_of(Operation(name, terms, outcome))
            # A few zeros in the middle of a computation are no news.
            hazards = tuple(each for each in found if each.kind != "underflow")
            if hazards or promotes:
                reason = f"{name} works in {outcome.operand.dtype}"
                reason = f"Implicit cast, for {name}" if promotes else reason
                reason += ", in the backward pass." if operation.gradient else "."
                operands = tuple(term.operand for term in terms)
                self._add(Step("", operands, outcome.operand, reason, hazards), operation.site)

    def _term(self, value: Any) -> Term:
        operand = operand_of(value)
        assert operand
        if torch.is_tensor(value) and value.numel() > MAX_CHECKED:
            self.notes = (_TOO_LARGE,)
        return Term(operand, value)

    def _add(self, step: Step, site: Site) -> None:
        span, module = site.span, str(site.module) if site.module else None
        key = (span, module, step.operands[0].dtype, step.dtype, step.reason)
        if key not in self._steps or (step.hazards and not self._steps[key].hazards):
            source = span.text if span else site.module.class_name if site.module else "torch"
            self._steps[key] = replace(step, source=source, span=span, module=module)


def _shaped(operation: torch_watch.Operation) -> tuple[Shaped, ...]:
    tensors = [each for each in operation.inputs if not each.is_nested][:MOST_OPERANDS]
    name = operation.name.lstrip("_")
    return tuple(
        Shaped(f"{name}'s operand {n}", str(each.dtype).removeprefix("torch."), tuple(each.shape))
        for n, each in enumerate(tensors, 1)
    )


def _name_of(operation: torch_watch.Operation) -> str:
    """NumPy's name for it."""
    if operation.kwargs.get("rounding_mode"):
        return "floor_divide"
    return "subtract" if operation.name == "rsub" else SYNONYMS.get(operation.name, operation.name)


def _is_suspect(result: torch.Tensor) -> bool:
    """Whether it may have overflowed or wrapped around, which only a slower look can tell."""
    if result.is_meta or result.is_nested or result.layout is not torch.strided:
        return False
    if result.is_floating_point() or result.is_complex():
        return result.element_size() == 1 or not result.isfinite().all()
    return result.dtype is not torch.bool
