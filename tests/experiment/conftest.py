import pytest

from hpopt.experiment import outputs
from support.experiments import write_table


@pytest.fixture(autouse=True)
def workplace(request, tmp_path, monkeypatch):
    """A working folder with rows.csv. The page is slow to draw, so only marked tests get it."""
    monkeypatch.chdir(tmp_path)
    write_table("rows.csv")
    if not request.node.get_closest_marker("with_page"):
        monkeypatch.setattr(outputs, "write_report", lambda _, to: (to / outputs.REPORT).touch())
