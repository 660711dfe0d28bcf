"""The ridge factorization of `least_squares`, extended by one panel of nodes at a time.

Row panel i of L, and of L⁻¹[HᵀT, H_testᵀ], depends only on panels 0 to i. Every matrix product has
a shape that depends only on i, so a panel is identical to the bit in a layer of any width.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hpopt.solvers.design import TrainingSet
from hpopt.solvers.hidden_layer import HiddenLayer

PANEL_SIZE = 64


class GramPanel(NamedTuple):
    upper: np.ndarray
    """The panel's columns of HᵀH above the diagonal block, shape (start, PANEL_SIZE)."""
    diagonal: np.ndarray
    rhs: np.ndarray
    """The panel's rows of [HᵀT, H_testᵀ], shape (PANEL_SIZE, n_outputs + n_test)."""


class FactorPanel(NamedTuple):
    lower: np.ndarray
    """The panel's rows of L left of the diagonal block, shape (PANEL_SIZE, start)."""
    inverse_diagonal: np.ndarray
    """The inverse of the diagonal block of L."""
    solution: np.ndarray
    """The panel's rows of L⁻¹ rhs."""


class PanelDesign:
    """The hidden outputs of all samples, for a layer whose width is a multiple of PANEL_SIZE."""

    def __init__(self, training_set: TrainingSet, layer: HiddenLayer, X_test: np.ndarray) -> None:
        inputs = layer.make_inputs(np.vstack([training_set.X, X_test]))
        hidden = np.empty((len(layer), len(inputs)))
        for index in range(len(layer) // PANEL_SIZE):
            panel = _make_panel_slice(index)
            layer.apply_activation(np.matmul(layer.weights[panel], inputs.T, out=hidden[panel]))
        self._hidden, self._test_hidden = np.hsplit(hidden, [len(training_set.X)])
        self._targets = training_set.make_targets(slice(None))
        training_set.apply_loss_weight(self._hidden, slice(None))
        training_set.apply_loss_weight(self._targets, slice(None))

    def compute_gram_panel(self, index: int) -> GramPanel:
        panel = _make_panel_slice(index)
        hidden = self._hidden[panel]
        rhs = np.hstack([hidden @ self._targets.T, self._test_hidden[panel]])
        return GramPanel(self._hidden[: panel.start] @ hidden.T, hidden @ hidden.T, rhs)


class PanelFactor:
    """The leading panels of L, where L Lᵀ = HᵀH + αI, and the same rows of L⁻¹ rhs."""

    def __init__(self, max_panels: int, n_rhs: int) -> None:
        self._panels: list[FactorPanel] = []
        self.solution = np.empty((max_panels * PANEL_SIZE, n_rhs))

    def append_panel(self, panel: FactorPanel) -> None:
        self.solution[_make_panel_slice(len(self._panels))] = panel.solution
        self._panels.append(panel)

    def compute_next_panel(self, gram_panel: GramPanel, alpha: float) -> FactorPanel:
        """Compute the panel to append. Raise LinAlgError if HᵀH + αI is numerically singular."""
        start = len(self._panels) * PANEL_SIZE
        upper = np.empty((start, PANEL_SIZE))
        for index, previous in enumerate(self._panels):
            rows = _make_panel_slice(index)
            remainder = gram_panel.upper[rows] - previous.lower @ upper[: rows.start]
            np.matmul(previous.inverse_diagonal, remainder, out=upper[rows])
        schur_complement = gram_panel.diagonal - upper.T @ upper
        schur_complement.flat[:: PANEL_SIZE + 1] += alpha
        inverse_diagonal, _ = lapack.dtrtri(np.linalg.cholesky(schur_complement), lower=True)
        solution = inverse_diagonal @ (gram_panel.rhs - upper.T @ self.solution[:start])
        return FactorPanel(upper.T, inverse_diagonal, solution)


def _make_panel_slice(index: int) -> slice:
    return slice(index * PANEL_SIZE, (index + 1) * PANEL_SIZE)
