"""Why a value has its dtype, according to the real libraries."""

from arrayviz.trace.promotion.evaluation import promotion
from arrayviz.trace.promotion.libraries import result_type
from arrayviz.trace.promotion.records import Comparison, Hazard, Join, Promotion, Step
from arrayviz.trace.promotion.request import answer

__all__ = [
    "Comparison",
    "Hazard",
    "Join",
    "Promotion",
    "Step",
    "answer",
    "promotion",
    "result_type",
]
