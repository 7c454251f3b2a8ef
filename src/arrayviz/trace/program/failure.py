"""Code that JAX could not trace or lower."""

import re
from dataclasses import dataclass

from arrayviz.record import Record
from arrayviz.source import SourceSpan, error_span
from arrayviz.trace.shapes import Operands, operands_of

_STATIC = "Tracing knows shapes and dtypes but no values. "
_ADVICE = {
    "TracerBoolConversionError": _STATIC + "Branch with jnp.where or jax.lax.cond.",
    "TracerIntegerConversionError": _STATIC + "Pass a Python int, or loop with jax.lax.fori_loop.",
    "TracerArrayConversionError": _STATIC + "Use jax.numpy here, or jax.pure_callback.",
    "NonConcreteBooleanIndexError": _STATIC + "Mask with jnp.where, which keeps the shape.",
    "ConcretizationTypeError": _STATIC + "Keep the value an array, or pass it as a Python number.",
}
# JAX goes on to name its own frames and the manual.
_ASIDE = re.compile(
    r"^(The error occurred while tracing|This concrete value was not|See https?://|-{5,}).*",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True, repr=False)
class Failure(Record):
    title: str
    error: str
    reason: str
    span: SourceSpan | None
    advice: str
    operands: tuple[Operands, ...] = ()


class TraceError(TypeError):
    """Raised for code that cannot be traced. JAX's own error is the `__cause__`."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def failure_of(error: Exception, title: str) -> Failure:
    name = type(error).__name__
    if mismatch := getattr(error, "mismatch", None):
        reason = "\n".join([mismatch.reason, *mismatch.origins])
        return Failure(title, name, reason, mismatch.span, mismatch.advice)
    reason = _ASIDE.sub("", str(error)).strip()
    return Failure(
        title, name, reason, error_span(error), _ADVICE.get(name, ""), operands_of(error)
    )
