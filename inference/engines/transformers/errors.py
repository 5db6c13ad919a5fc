class UnusableModel(Exception):
    """The folder cannot be served. The message is one sentence for the model's submitter."""


class RequestRefused(Exception):
    """A request that will not be answered, with the HTTP status and error code that say why."""

    def __init__(
        self, message: str, *, status: int = 400, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.param = param


class QueueFull(RequestRefused):
    def __init__(self) -> None:
        super().__init__("The queue is full. Try again shortly.", status=429, code="queue_full")


def first_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__
