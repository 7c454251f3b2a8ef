"""Records as HTML and as text."""
