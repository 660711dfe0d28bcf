import numpy as np

from support.run_records import build_elements, make_regression_run


def test_regression_plots_show_each_heldout_row_once():
    run = make_regression_run(tuners=["ga"], protocol="test set", n_splits=3)
    y_true = np.array(run.data[0].targets[150:])
    y_pred = np.array(run.searches[0].heldout.predicted)
    plots = build_elements(run)[1]
    np.testing.assert_array_equal([plots["predicted"].x, plots["predicted"].y], [y_true, y_pred])
    np.testing.assert_array_equal(plots["residuals"].y, y_true - y_pred)
    assert "confusion" not in plots
