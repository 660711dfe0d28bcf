"""Errors that have a location in an experiment's configuration."""

from collections.abc import Iterator
from contextlib import contextmanager

from hpopt.errors import HpoptError

KeyPath = tuple[str | int, ...]


class ConfigError(HpoptError):
    """An invalid value at `key_path`, such as `("models", "svm", "C")`."""

    def __init__(self, key_path: KeyPath, message: str) -> None:
        super().__init__(message)
        self.key_path = key_path


@contextmanager
def locate_errors(*key_path: str | int) -> Iterator[None]:
    """Convert an `HpoptError` without a location to a `ConfigError` at `key_path`."""
    try:
        yield
    except ConfigError:
        raise
    except HpoptError as error:
        raise ConfigError(key_path, str(error)) from None
