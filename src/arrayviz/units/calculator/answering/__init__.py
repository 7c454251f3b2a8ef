"""What the user gets back: answers, look-ups and completions."""
