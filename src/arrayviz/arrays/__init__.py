"""What an array is and where it lives."""
