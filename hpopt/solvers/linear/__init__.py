"""Solvers that fit a linear model for many penalties at once."""
