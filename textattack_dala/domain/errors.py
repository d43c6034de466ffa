"""The errors that users can act on."""


class DalaError(ValueError):
    """Invalid input or configuration. The message names the cause and any fix.

    Example:
        >>> try:
        ...     api.attack("./my-model", "missing.csv")
        ... except DalaError as error:
        ...     print(error)
    """


class ModelUnavailableError(DalaError):
    """A model is unreachable. The cause is not a row, so the run stops and can be resumed."""
