import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from support.run_records import ELM, build_elements, make_probabilistic_run, make_run, replace_data


@pytest.mark.parametrize("positive_class", [0, 1])
def test_binary_curves_match_sklearn(positive_class):
    run = make_probabilistic_run(
        models=[ELM], tuners=["ga"], classes="ab", protocol="test set", n_splits=1, n_samples=2000
    )
    is_positive = np.array(run.data[0].class_indices[1000:]) == positive_class
    scores = np.array(run.searches[0].heldout.probabilities)[:, positive_class]
    plots = build_elements(replace_data(run, positive_class=positive_class))[1]
    (roc,), (precision,), (calibration,) = (
        plots[name].lines for name in ("roc", "precision-recall", "calibration")
    )
    np.testing.assert_allclose(roc.y, np.interp(roc.x, *metrics.roc_curve(is_positive, scores)[:2]))
    expected = metrics.average_precision_score(is_positive, scores)
    assert precision.y[1:].mean() == pytest.approx(expected, abs=0.01)
    expected = calibration_curve(is_positive, scores, n_bins=10, strategy="uniform")
    np.testing.assert_allclose([calibration.y, calibration.x], expected)


@pytest.mark.parametrize(("n_classes", "expected"), [(3, ["0", "1", "2"]), (30, ["mean"])])
def test_roc_plot_has_line_per_class_or_their_mean(n_classes, expected):
    run = make_probabilistic_run(tuners=["ga"], classes=list(map(str, range(n_classes))))
    assert [line.label for line in build_elements(run)[1]["roc"].lines] == expected


def test_curves_are_omitted_without_stored_probabilities():
    plots = build_elements(make_run(tuners=["ga"]))[1]
    assert "confusion" in plots
    assert not {"roc", "precision-recall", "calibration"} & plots.keys()
