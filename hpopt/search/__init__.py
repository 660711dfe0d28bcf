"""The state of a search, and the driver that runs it."""

from hpopt.search.budget import Budget, check_search
from hpopt.search.callbacks import SearchCallback
from hpopt.search.driver import SearchOptions, run_search
from hpopt.search.history import History

__all__ = ["Budget", "History", "SearchCallback", "SearchOptions", "check_search", "run_search"]
