from dataclasses import replace

import numpy as np

from hpopt.trials import Trial
from support.run_records import SVM, build_elements, make_run, prune_trials


def test_surface_has_c_on_x_axis_and_gamma_on_y_axis():
    run = make_run([SVM], ["grid"], "none", n_splits=1)
    corners = {(-5, -15): 0.1, (16, -15): 0.9, (-5, 3): 0.2, (16, 3): 0.3}
    trials = [Trial({"C": 2.0**x, "gamma": 2.0**y}, score) for (x, y), score in corners.items()]
    search = replace(run.searches[0], trials=trials, best_params=trials[1].params, tuning_score=0.9)
    surface = build_elements(replace(run, searches=[search]))[1]["landscape-svm-grid"]
    assert surface.x_label == "log₂ C"
    assert (surface.extent, surface.best_point) == ((-5, 16, -15, 3), (16, -15))
    assert surface.scores[np.ix_([0, -1], [0, -1])].tolist() == [[0.1, 0.9], [0.2, 0.3]]


def test_pruned_trials_are_marked_and_are_neither_best_nor_failed():
    run = prune_trials(make_run(tuners=["ga"]))
    tables, plots = build_elements(run)
    surface = plots["landscape-svm-ga"]
    assert (len(surface.points), len(surface.pruned_points)) == (6, 6)
    assert len(plots["landscape-elm-n_hidden"].pruned_x) == 6
    assert surface.scores.max() == tables["candidates"].rows[0][0] < 1
    assert tables["results"].records()[0]["Pruned"] == 6
    assert "failed-trials" not in tables
