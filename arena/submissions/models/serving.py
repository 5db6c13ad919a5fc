"""Stored weights and deployments, which submissions share."""

from django.db import models

from arena.core.encryption import SecretField
from inference.artifacts.inspection.adapters import AdapterInfo
from inference.artifacts.model_info import ModelInfo


class Artifact(models.Model):
    """One model's files at one revision and quantization. The row outlives the files.

    With a `base`, they are those of a LoRA adapter, which runs in that base's deployment.
    """

    key = models.CharField(max_length=64, unique=True)
    base = models.ForeignKey("Artifact", models.PROTECT, null=True, related_name="adapters")
    source = models.JSONField()
    info = models.JSONField()
    quantization = models.CharField(max_length=32, blank=True)
    bytes_before = models.BigIntegerField(null=True, help_text="Before quantization.")
    bytes_after = models.BigIntegerField(null=True, help_text="After quantization.")

    def __str__(self) -> str:
        return self.key

    @property
    def whole_model(self) -> "Artifact":
        return self.base or self

    @property
    def parts(self) -> list["Artifact"]:
        """All whose files it needs."""
        return [self.base, self] if self.base else [self]

    @property
    def model_info(self) -> ModelInfo:
        return ModelInfo.model_validate(self.whole_model.info)

    @property
    def adapter_info(self) -> AdapterInfo:
        return AdapterInfo.model_validate(self.info)

    @property
    def adapter_name(self) -> str:
        return f"lora-{self.key}"


class DeploymentState(models.TextChoices):
    """Only `deployments.states` changes it."""

    STOPPED = "stopped"
    WAITING = "waiting", "Waiting for room"
    STARTING = "starting"
    READY = "ready"
    STOPPING = "stopping"


# These hold room, and should have a process.
PLACED = (DeploymentState.STARTING, DeploymentState.READY)


class Deployment(models.Model):
    """A running model. It should run for as long as a submission points at it."""

    name = models.CharField(max_length=40, unique=True)
    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="deployments")
    engine = models.CharField(max_length=32)
    api_key = SecretField()
    state = models.CharField(
        max_length=16, choices=DeploymentState.choices, default=DeploymentState.STOPPED
    )
    base_url = models.TextField(blank=True)
    placement = models.JSONField(null=True, help_text="The memory and GPUs it has reserved.")
    detail = models.TextField(blank=True, help_text="Why it is not ready.")
    queued_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    ready_at = models.DateTimeField(null=True)
    crashes = models.PositiveIntegerField(default=0, help_text="Since it last ran steadily.")
    restart_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["artifact", "engine"], name="one_server_per_model")
        ]

    def __str__(self) -> str:
        return self.name
