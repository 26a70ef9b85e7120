"""The transpiler's error."""


class UnsupportedConstructError(Exception):
    """Code outside the allowlist, at `line` of `file`. Either is None where it is unknown."""

    def __init__(self, file: str | None, line: int | None, message: str) -> None:
        super().__init__(message)
        self.file, self.line, self.message = file, line, message
