"""Evaluation of candidates: grouping, scheduling, fitting and scoring."""
