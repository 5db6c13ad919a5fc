from django.db import models


class Status(models.TextChoices):
    """Only `lifecycle.transitions` changes it."""

    PENDING = "pending"
    DEPLOYED = "deployed"
    PROTECTED = "protected"
    INACTIVE = "inactive"
    FAILED = "failed"
    TORNDOWN = "torndown", "Torn down"
    # Known only from imported votes.
    EXTERNAL = "external"


class SubmissionType(models.TextChoices):
    BASIC = "basic"
    GGUF = "gguf", "GGUF"
    ENDPOINT = "endpoint"
    FUNCTION = "function"
    BLEND = "blend"
    REWARD = "reward"
    MULTIHEAD_REWARD = "multihead_reward", "Multi-head reward"
    GUARD = "guard"


RUNNING = (Status.DEPLOYED, Status.PROTECTED)
ACTIVE = (Status.PENDING, *RUNNING)

# These serve other submissions, and never battle.
HELPER_TYPES = (SubmissionType.REWARD, SubmissionType.MULTIHEAD_REWARD, SubmissionType.GUARD)
# These have weights, which the arena stores and runs.
HOSTED_TYPES = (SubmissionType.BASIC, SubmissionType.GGUF, *HELPER_TYPES)
