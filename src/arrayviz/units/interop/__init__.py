"""Quantity in other packages: JAX, astropy, matplotlib, torch, and other units libraries."""
