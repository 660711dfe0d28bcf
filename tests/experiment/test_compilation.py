import os
import time
from types import SimpleNamespace

import pytest

from hpopt.experiment.compilation import compile_in_background


def make_sweep(cache_path, compile_seconds=0):
    def warm_up(on_compile):
        if not cache_path.exists():
            on_compile()
            time.sleep(compile_seconds)
            cache_path.write_text(str(os.getpid()))

    return SimpleNamespace(warm_up=warm_up)


def test_compile_in_background_fills_cache_in_other_process(tmp_path):
    notifications = []
    for _ in range(2):
        with compile_in_background(
            [make_sweep(tmp_path / "code")], lambda: notifications.append(1)
        ):
            pass
        assert int((tmp_path / "code").read_text()) != os.getpid()
    assert len(notifications) == 1


def test_compile_in_background_is_cancelled_by_error(tmp_path):
    sweep = make_sweep(tmp_path / "code", compile_seconds=60)
    with pytest.raises(KeyError), compile_in_background([sweep], lambda: None):
        raise KeyError
    assert not (tmp_path / "code").exists()
