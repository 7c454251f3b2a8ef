"""What JAX runs: jaxprs, their StableHLO, and what XLA makes of it."""

from arrayviz.trace.program.failure import Failure, TraceError
from arrayviz.trace.program.lowering import Lowering
from arrayviz.trace.program.program import Program, program_of
from arrayviz.trace.program.tracing import explain, explain_expression

__all__ = [
    "Failure",
    "Lowering",
    "Program",
    "TraceError",
    "explain",
    "explain_expression",
    "program_of",
]
