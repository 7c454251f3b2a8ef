"""How a value came about."""
