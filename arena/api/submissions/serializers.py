"""What comes back. No field here may hold a secret or an address."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request

from arena.api.leaderboard import StandingSerializer
from arena.api.submissions.schema import schema_of
from arena.leaderboard.standings import standings_of
from arena.submissions.lookup import may_manage, submitted
from arena.submissions.models import (
    RUNNING,
    BlendMember,
    StageRun,
    Status,
    StatusChange,
    Submission,
    SubmissionType,
)
from inference.chat.params import GenerationParams
from inference.prompts.formatter import Formatter
from inference.providers.pricing import Price


class OptionalText(serializers.CharField):
    """A column that is blank where there is nothing."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, read_only=True, **options)

    def to_representation(self, value: Any) -> Any:
        return str(value) or None


class EventSerializer(serializers.ModelSerializer):
    timestamp = serializers.DateTimeField(source="created_at")
    status = serializers.CharField()
    previous_status = OptionalText()

    class Meta:
        model = StatusChange
        fields = ["timestamp", "status", "previous_status", "actor", "reason", "evidence"]


class StageSerializer(serializers.ModelSerializer):
    state = serializers.CharField(help_text="running, waiting, done or failed")
    duration_seconds = serializers.FloatField()

    class Meta:
        model = StageRun
        fields = [
            *("run", "stage", "state", "started_at", "finished_at", "duration_seconds"),
            *("attempts", "detail", "bytes_done", "bytes_total", "log"),
        ]


class BlendMemberSerializer(serializers.Serializer):
    submission_id = serializers.CharField(source="member")
    weight = serializers.FloatField()


class EndpointSerializer(serializers.Serializer):
    model = serializers.CharField(source="endpoint_model")
    api = serializers.CharField(source="endpoint_api")


class StressCheckSerializer(serializers.Serializer):
    requests = serializers.IntegerField()
    failed = serializers.IntegerField()
    mean = serializers.FloatField(allow_null=True)
    percentiles = serializers.DictField(child=serializers.FloatField())


class LatencySerializer(serializers.Serializer):
    batch_size = serializers.IntegerField()
    throughput = serializers.FloatField()
    latency_mean = serializers.FloatField()
    latency_p50 = serializers.FloatField()
    latency_p90 = serializers.FloatField()


@extend_schema_field(schema_of(GenerationParams))
class ParamsField(serializers.JSONField):
    pass


@extend_schema_field(schema_of(Formatter))
class FormatterField(serializers.JSONField):
    pass


@extend_schema_field(schema_of(Price))
class PriceField(serializers.JSONField):
    pass


def _parameter(name: str) -> serializers.IntegerField:
    return serializers.IntegerField(source=f"generation_params.{name}", allow_null=True)


class SubmissionSerializer(StandingSerializer):
    submission_id = serializers.CharField()
    submission_type = serializers.CharField(help_text=", ".join(SubmissionType.values))
    display_name = serializers.CharField()
    status = serializers.CharField(help_text=", ".join(Status.values[:-1]))
    status_reason = serializers.CharField(help_text="Why it failed, or was retired.")
    waiting_for = OptionalText()
    is_tearing_down = serializers.BooleanField()
    retirements = EventSerializer(many=True)
    attempts = serializers.IntegerField(help_text="How many submissions this repo has had.")
    previous_version = OptionalText(source="previous")
    developer_uid = serializers.CharField()
    is_internal_developer = serializers.BooleanField()
    timestamp = serializers.DateTimeField(source="created_at")
    us_pacific_date = serializers.DateField()
    activated_at = serializers.DateTimeField(allow_null=True)

    model_repo = serializers.CharField()
    model_name = OptionalText()
    revision = serializers.SerializerMethodField()
    pinned_revision = OptionalText()
    base_model = serializers.CharField(
        source="artifact.base.source.repo", allow_null=True, help_text="Of a LoRA adapter."
    )
    base_revision = serializers.CharField(source="artifact.base.source.revision", allow_null=True)
    gguf_file = OptionalText()
    engine = OptionalText()
    quantization = OptionalText()
    endpoint = serializers.SerializerMethodField()
    provider = OptionalText()
    members = BlendMemberSerializer(many=True)
    reward_model = OptionalText()
    guard_model = OptionalText()
    head_weights = serializers.DictField(child=serializers.FloatField(), allow_null=True)
    guard = serializers.DictField(allow_null=True)
    generation_params = ParamsField()
    unsent_params = serializers.ListField(
        child=serializers.CharField(), help_text="Parameters left to the endpoint's own defaults."
    )
    formatter = FormatterField(allow_null=True)
    system_prompt = serializers.SerializerMethodField(help_text="Null for all but its owner.")
    price = PriceField(allow_null=True)
    capabilities = serializers.ListField(child=serializers.CharField())
    has_webhook = serializers.SerializerMethodField()

    model_group = serializers.CharField()
    language_model = serializers.CharField(source="model_repo")
    ranking_group = serializers.CharField()
    model_architecture = OptionalText()
    model_num_parameters = serializers.IntegerField(allow_null=True)
    model_size = OptionalText()
    bytes_before_quantization = serializers.IntegerField(
        source="artifact.whole_model.bytes_before", allow_null=True
    )
    bytes_after_quantization = serializers.IntegerField(
        source="artifact.whole_model.bytes_after", allow_null=True
    )
    best_of = _parameter("best_of")
    max_input_tokens = _parameter("max_input_tokens")
    max_output_tokens = _parameter("max_output_tokens")
    gpu_counts = serializers.DictField(child=serializers.IntegerField())
    stress_check = StressCheckSerializer(allow_null=True)
    latencies = LatencySerializer(many=True)
    throughput_3p7s = serializers.FloatField(allow_null=True)
    family_friendly_score = serializers.FloatField(allow_null=True)
    family_friendly_standard_error = serializers.FloatField(allow_null=True)
    stay_in_character = serializers.FloatField(allow_null=True)

    def to_representation(self, submission: Submission) -> Any:
        shown = super().to_representation(submission)
        # Some servers take a key in the body.
        extra = submission.generation_params.get("extra_body")
        if extra and not may_manage(self.context["request"].user, submission):
            sealed = {"extra_body": dict.fromkeys(extra, "private")}
            shown["generation_params"] = shown["generation_params"] | sealed
        return shown

    def get_revision(self, submission: Submission) -> str | None:
        return submission.revision or submission.pinned_revision or None

    def get_system_prompt(self, submission: Submission) -> str | None:
        is_manager = may_manage(self.context["request"].user, submission)
        return (is_manager and submission.system_prompt) or None

    def get_has_webhook(self, submission: Submission) -> bool:
        return bool(submission.webhook_url)

    @extend_schema_field(EndpointSerializer(allow_null=True))
    def get_endpoint(self, submission: Submission) -> Any:
        return EndpointSerializer(submission).data if submission.endpoint_model else None


def shown_submissions() -> QuerySet[Submission]:
    """With all that `present` reads, in a number of queries that does not grow."""
    retirements = StatusChange.objects.filter(previous_status__in=RUNNING, status=Status.INACTIVE)
    return (
        submitted()
        .select_related("previous", "reward_model", "guard_model", "artifact__base", "provider")
        .prefetch_related(
            Prefetch("members", BlendMember.objects.select_related("member")),
            Prefetch("status_changes", retirements, to_attr="retirements"),
        )
    )


def present(submissions: Sequence[Submission], request: Request) -> Any:
    standings = standings_of(submissions)
    for submission in submissions:
        vars(submission).update(standings[submission.pk])
    return SubmissionSerializer(submissions, many=True, context={"request": request}).data


def present_one(submission: Submission, request: Request) -> Any:
    return present([shown_submissions().get(pk=submission.pk)], request)[0]
