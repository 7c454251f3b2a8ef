"""The values inside a function, line by line."""

from arrayviz.trace.probe import comparing
from arrayviz.trace.probe.calls import probe, probe_expression
from arrayviz.trace.probe.records import Probe, ProbeComparison, Row

__all__ = ["Probe", "ProbeComparison", "Row", "comparing", "probe", "probe_expression"]
