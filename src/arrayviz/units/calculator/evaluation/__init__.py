"""The value of one reading of a line."""
