"""The two ways in which getting a model to run can fail."""


class Refusal(Exception):
    """Trying again cannot help. The message is one sentence that says what to change."""


class PassingFault(Exception):
    """Something outside the submission went wrong, and another attempt may succeed."""


def needs_production_extra(package: str) -> Refusal:
    return Refusal(
        f"This arena's settings need {package}; an operator can install it by running"
        ' `pip install ".[production]"` in Ringside\'s checkout.'
    )
