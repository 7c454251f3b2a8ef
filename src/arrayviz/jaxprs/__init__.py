"""What arrayviz knows about JAX's programs, and where it relies on more than JAX promises."""
