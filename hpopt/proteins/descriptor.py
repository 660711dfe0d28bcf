"""The base class of sequence descriptors."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin


class Descriptor(TransformerMixin, BaseEstimator):
    """A stateless transformer from sequences to features, which cannot leak between folds."""

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Validate the parameters. `X` and `y` are ignored."""
        self.get_feature_names_out()
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
