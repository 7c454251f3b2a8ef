"""Which unit to show a value in, and how to write it."""
