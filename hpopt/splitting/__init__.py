"""Stratified, group-aware splits."""
