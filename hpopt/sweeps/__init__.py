"""Fit many candidates on one fold, sharing work between them."""
