import math
import pickle

import numpy as np
import pytest

from hpopt.utils.validation import (
    InvalidParameterError,
    check_choice,
    check_integer,
    check_positive,
    check_real,
)


@pytest.mark.parametrize(
    ("check", "arguments", "expected"),
    [
        (check_integer, (0, 1), "x must be an integer >= 1, got 0."),
        (check_integer, (True,), "x must be an integer, got True."),
        (check_integer, (None,), "x must be an integer, got None."),
        (check_integer, (2.0, 1, 1000), "x must be an integer from 1 to 1,000, got 2.0."),
        (check_real, (math.inf,), "x must be a finite number, got inf."),
        (check_real, (math.nan,), "x must be a finite number, got nan."),
        (check_positive, (0,), "x must be a finite number > 0, got 0."),
        (check_choice, ("rwa", ["raw"]), "x must be one of 'raw', got 'rwa'. Did you mean 'raw'?"),
    ],
)
def test_check_reports_parameter_rule_and_value(check, arguments, expected):
    with pytest.raises(InvalidParameterError) as error:
        check("x", *arguments)
    restored = pickle.loads(pickle.dumps(error.value))
    assert (str(restored), restored.parameter) == (expected, "x")


@pytest.mark.parametrize("value", [1, np.int32(3), None])
def test_check_integer_accepts_bounds_and_none(value):
    assert check_integer("x", value, 1, 3, allow_none=True) is None
