"""Following NaNs and infinities through torch and NumPy, whose code cannot be replayed.

Labels are worked out during the user's one run. An operation with finite results costs only the
look at them.
"""
