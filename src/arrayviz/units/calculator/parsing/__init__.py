"""From text to a syntax tree, in which names may still have several meanings."""
