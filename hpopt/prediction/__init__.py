"""Saving, loading and applying a tuned model."""

from hpopt.prediction.model import Model
from hpopt.prediction.persistence import load_model, save_model

__all__ = ["Model", "load_model", "save_model"]
