"""How the array at the end of a cell came about, worked out from shapes and dtypes alone.

`cell` finds the expression, `lookups` reads its names, and a `script` has `stand_ins` for arrays.
`rehearsal` then runs the evaluator of `%promote` on those: JAX's operations in a trace (`tracing`),
and NumPy's and torch's on tiny arrays (`miniatures`). Only the `functions` of libraries are called.
"""
