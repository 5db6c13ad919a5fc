from arena.submissions.models.history import StageRun, StageState, StatusChange, WebhookDelivery
from arena.submissions.models.kinds import (
    ACTIVE,
    HELPER_TYPES,
    HOSTED_TYPES,
    RUNNING,
    Status,
    SubmissionType,
)
from arena.submissions.models.serving import PLACED, Artifact, Deployment, DeploymentState
from arena.submissions.models.submission import BlendMember, Submission

__all__ = [
    "ACTIVE",
    "HELPER_TYPES",
    "HOSTED_TYPES",
    "PLACED",
    "RUNNING",
    "Artifact",
    "BlendMember",
    "Deployment",
    "DeploymentState",
    "StageRun",
    "StageState",
    "Status",
    "StatusChange",
    "Submission",
    "SubmissionType",
    "WebhookDelivery",
]
