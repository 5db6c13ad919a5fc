import re

from django.urls.converters import StringConverter


class SubmissionIdConverter(StringConverter):
    """An imported model's id may be any text, such as `../checkpoints/best`.

    Browsers and proxies drop path segments that are empty, `.` or `..`, so those get a `~`.
    """

    regex = r"[^\x00]+"

    def to_python(self, value: str) -> str:
        return re.sub(r"(?<![^/])~(~*\.{0,2})(?![^/])", r"\1", value)

    def to_url(self, value: object) -> str:
        return re.sub(r"(?<![^/])(~*\.{0,2})(?![^/])", r"~\1", str(value))
