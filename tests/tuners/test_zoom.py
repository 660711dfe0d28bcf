from hpopt import (
    Real,
)
from support.tuning import SVM_SPACE, compute_cone, get_candidates


def test_zoom_refines_default_grid_with_few_distinct_values():
    candidates = get_candidates(SVM_SPACE, "zoom", compute_cone)
    assert all(params in candidates[:110] for params in get_candidates(SVM_SPACE, "grid"))
    assert len({params["gamma"] for params in candidates}) <= 32
    assert max(map(compute_cone, candidates)) > -0.1


def test_zoom_covers_space_with_small_budget():
    first = get_candidates({"x": Real(0, 3), "y": Real(0, 3)}, "zoom", max_evals=12)[:9]
    assert len({(int(params["x"]), int(params["y"])) for params in first}) == 9
