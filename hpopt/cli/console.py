"""Terminal output that treats text literally and tolerates a closed pipe."""

import os

from rich.console import Console


class PlainConsole(Console):
    """A console without markup, because messages contain names from users' files."""

    def __init__(self, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, highlight=False, emoji=False)

    def print_line(self, text: str) -> None:
        self.print(remove_control_characters(text), soft_wrap=True)

    def on_broken_pipe(self) -> None:
        """Discard further output and continue, so that `| head` does not end a run."""
        self.quiet = True
        with open(os.devnull, "wb") as null_device:  # noqa: PTH123
            os.dup2(null_device.fileno(), self.file.fileno())


def remove_control_characters(text: str) -> str:
    """Replace the characters that a terminal would interpret, except newlines, by spaces."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)
