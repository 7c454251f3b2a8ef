"""Units on device arrays."""
