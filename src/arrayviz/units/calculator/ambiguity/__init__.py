"""From a syntax tree to the one reading whose units work out."""
