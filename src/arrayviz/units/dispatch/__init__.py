"""Operators and NumPy's functions on quantities.

`calls` describes a call by its units, types and options, and keeps one plan for each description.
A *planner* makes that plan from `slots`, which stand for the operands. `ufuncs` has the planners of
ufuncs, and `by_signature` that of the functions in `signatures`. The functions in `custom` are
made of those. `operators` and `protocols` are where Python and NumPy call in.
"""
