"""The ways in which a verb ends without a report."""


class VestigiaError(Exception):
    """A failure with a message for the user, who never sees its traceback."""

    status = 3


class Refused(VestigiaError):
    """Bad usage or input. The message names the cause and, where there is one, the remedy."""

    status = 2


class MissingTool(Refused):
    """An outside program is not installed, or is unfit."""


class ToolFailure(VestigiaError):
    """An outside program or a worker crashed, which says nothing about the code under audit."""


def require_between(option: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise Refused(f"{option} must be between {least:,} and {most:,}, but it is {value}")


def described(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}"
