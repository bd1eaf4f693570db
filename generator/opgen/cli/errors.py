"""The ways in which a command fails, each with its exit status."""


class CommandError(Exception):
    """The command was understood, and cannot succeed."""

    status = 1

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(f"error: {message}" + (f"\n  hint: {hint}" if hint else ""))


class UsageError(CommandError):
    """The arguments or the project's settings are wrong."""

    status = 2
