"""Protein sequences: cleaning, descriptors and homology."""
