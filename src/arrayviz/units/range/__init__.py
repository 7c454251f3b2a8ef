"""Keeps a formula right where its steps leave the range of float32.

A quantity's leaf is its value. Where that may not tell all, the quantity also has a *twin*: the
same value in more range, which later operations use in place of the leaf. JAX never sees a twin.

Dispatch hands over each operation as a `plans.Plan`, and `running` chooses how it is run:

- on the leaves, if their `spans` show that nothing can overflow
- by `eager` in float64, for other values that can be read. The twin is an `eager.Exact`
- by `traced`, for JAX's tracers. The twin is the formula so far. Once that has met a constant it
  runs inside the `wide` primitive, whose `interpreter` gives each value an integer exponent

`boundary` runs a whole program in that way, for `av.jit`, `av.grad` and `av.unitful`. `limits`
refuses what JAX could only take with a loss.
"""
