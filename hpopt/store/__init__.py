"""Serialization of runs and models."""

UPGRADE_REMEDY = "Upgrade hpopt from its repository (the name on PyPI belongs to another project)."
