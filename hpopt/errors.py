"""The base class of errors that are caused by the user's input."""


class HpoptError(ValueError):
    """Invalid input. The message says what is wrong, where, and how to fix it.

    The command line prints it without a traceback.
    """
