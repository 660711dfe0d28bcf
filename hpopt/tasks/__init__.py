"""Everything that differs between classification and regression."""

from hpopt.tasks.base import TargetEncoder, Task
from hpopt.tasks.classification import Classification
from hpopt.tasks.regression import Regression

CLASSIFICATION = Classification()
REGRESSION = Regression()
TASKS: dict[str, Task] = {task.name: task for task in [CLASSIFICATION, REGRESSION]}

__all__ = ["CLASSIFICATION", "REGRESSION", "TASKS", "TargetEncoder", "Task"]
