import logging
import os
from pathlib import Path

import pytest

# Commands and worker processes that the tests start must be able to import `support`.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
)
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


class SweepDefectHandler(logging.Handler):
    def emit(self, record):
        pytest.fail(f"Unexpected fallback from a sweep: {record.getMessage()}")


@pytest.fixture(autouse=True, scope="session")
def sweep_defect_handler():
    """Fail on a logged sweep defect, since the fallback would make any parity test pass."""
    handler = SweepDefectHandler()
    logging.getLogger("hpopt.evaluation.scheduler").addHandler(handler)
    return handler
