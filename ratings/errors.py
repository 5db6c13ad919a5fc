class InvalidInput(ValueError):
    """Votes or settings that cannot be used. The message names the cause."""
