"""Who is calling: the one place where Quantity reads the call stack.

NumPy and JAX give an array no way to know what it is being converted for. A caller that matches
nothing here gets an error, so a change in its library cannot give a wrong value.
"""

import sys

import astropy.units as u

_ASTROPY_CONSTRUCTOR = u.Quantity.__new__.__code__


def is_astropy_constructor() -> bool:
    """For `__array__`. The constructor has read `.unit`, so bare values lose nothing."""
    return sys._getframe(2).f_code is _ASTROPY_CONSTRUCTOR


def is_histogram() -> bool:
    """For `__array__`: matplotlib's `hist`, with a list of samples. It keeps a subclass."""
    return sys._getframe(2).f_code.co_name == "_reshape_2D"


def is_argument_check() -> bool:
    """For `__jax_array__`: a function of jax.numpy, and not an operator."""
    return sys._getframe(2).f_code.co_name == "_arraylike"
