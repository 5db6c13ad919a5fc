import reprlib

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80
_BRIEF.maxlevel = 2


class FormatError(ValueError):
    """A file cannot be read. Its text is one line that names the file, the row and the cause."""

    def __init__(self, cause: str, *, file: str = "", row: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.row = row

    def at(self, file: str, row: int | None = None) -> "FormatError":
        return FormatError(self.cause, file=file, row=self.row or row)

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.file, f"row {self.row}" if self.row else ""]))
        return printable(f"{place}: {self.cause}" if place else self.cause)


def bad_value(field: str, value: object, problem: str) -> FormatError:
    if value is None or value == "":
        return FormatError(f"{field} is empty or missing")
    return FormatError(f"{field} is {_BRIEF.repr(value)}, {problem}")


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
