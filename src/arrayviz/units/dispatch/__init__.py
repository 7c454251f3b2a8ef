"""Operators and NumPy's functions on quantities. A call enters at `protocols`.

A ufunc goes to `ufuncs`. Another function has an entry in `signatures`, which `by_signature` runs,
or code of its own in `custom`. `fast_ufuncs` and `fast_functions` cache the usual eager calls.
"""
