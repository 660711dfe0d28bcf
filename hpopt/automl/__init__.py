"""The model `auto`, and the finalizer that turns any finished search into a deployable model."""
