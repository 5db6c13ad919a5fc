"""Refusals and failures. No message here ever holds a secret or a server's address."""


class InvalidFields(ValueError):
    """Every fault of a submitted object, by field name."""

    def __init__(self, faults: dict[str, list[str]]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        return " ".join(f"{name}: {' '.join(found)}" for name, found in self.faults.items())


class ModelError(Exception):
    """No reply. The message suits a model's owner; it may name the model, so not a voter."""


class ModelFailed(ModelError):
    pass


class ModelTimedOut(ModelError):
    pass


class ModelBusy(ModelError):
    def __init__(self, message: str, retry_after_seconds: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class RequestRejected(ModelFailed):
    """The server called the request invalid, so a different one may succeed."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class InputFlagged(RequestRejected):
    """A provider's moderation refused the messages."""


class OverBudget(ModelError):
    """The model was not asked, as its provider's money for the month is spent."""


class PromptTooLong(ModelFailed):
    pass


class ReplyBlocked(ModelFailed):
    pass


class PermanentError(Exception):
    """Trying again cannot help. The message is one sentence that says what to change."""


class RetryableError(Exception):
    """Something outside the submission went wrong, and another attempt may succeed."""


def needs_production_extra(package: str) -> PermanentError:
    return PermanentError(
        f"This arena's settings need {package}; an operator can install it by running"
        ' `pip install ".[production]"` in Ringside\'s checkout.'
    )
