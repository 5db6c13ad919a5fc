from typing import Any

from rest_framework import serializers

from arena.api.common.parsing import StrictSerializer
from arena.evaluations.models import MAX_SAMPLE_SIZE, Kind, OutputSet, PromptSet, Run
from arena.submissions.lookup import submitted

_OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


class SubmissionField(serializers.SlugRelatedField):
    def __init__(self, **options: Any) -> None:
        super().__init__("submission_id", queryset=submitted(), **_OPTIONAL, **options)

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(serializers.CharField().run_validation(data))


def _set(model: type[PromptSet | OutputSet]) -> serializers.PrimaryKeyRelatedField:
    key = serializers.IntegerField(min_value=1, max_value=2**31)
    return serializers.PrimaryKeyRelatedField(
        queryset=model.objects.all(), pk_field=key, **_OPTIONAL
    )


def _size() -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=MAX_SAMPLE_SIZE, required=False)


class JudgeEndpointSerializer(StrictSerializer):
    base_url = serializers.CharField(max_length=2000)
    model = serializers.CharField(max_length=200)
    api_key = serializers.CharField(write_only=True, required=False, allow_blank=True)


class EvaluationSettingsSerializer(StrictSerializer):
    judge = SubmissionField()
    judge_endpoint = JudgeEndpointSerializer(**_OPTIONAL)
    baseline = SubmissionField()
    baseline_outputs = _set(OutputSet)
    safety_model = SubmissionField()
    win_rate_prompts = _set(PromptSet)
    safety_prompts = _set(PromptSet)
    character_prompts = _set(PromptSet)
    win_rate_sample_size = _size()
    safety_sample_size = _size()
    character_sample_size = _size()
    agreement_sample_size = _size()


class NewEvaluationSerializer(StrictSerializer):
    kind = serializers.ChoiceField(Kind.choices)
    submission = SubmissionField()
    prompt_set = _set(PromptSet)
    sample_size = _size()


class EvaluationSerializer(serializers.ModelSerializer):
    # As plain text, since other resources have enumerations of the same names.
    kind = serializers.CharField()
    state = serializers.CharField()
    submission = SubmissionField()
    scorer = serializers.CharField()
    baseline = serializers.CharField(source="baseline_name")

    class Meta:
        model = Run
        fields = [
            *("id", "kind", "submission", "prompt_set", "scorer", "baseline", "automatic"),
            *("state", "detail", "error", "total", "completed", "result"),
            *("created_at", "finished_at", "published_at"),
        ]


class EvaluationResultSerializer(serializers.Serializer):
    prompt = serializers.IntegerField(source="prompt_id", allow_null=True)
    turns = serializers.ListField(source="prompt.turns", child=serializers.CharField(), default=[])
    result = serializers.JSONField(allow_null=True)
    error = serializers.CharField()


class PromptSetSerializer(serializers.ModelSerializer):
    class Meta:
        model = PromptSet
        fields = ["id", "name", "version", "size", "has_personas", "public", "created_at"]


class OutputSetSerializer(serializers.ModelSerializer):
    class Meta:
        model = OutputSet
        fields = ["id", "name", "version", "size", "generator", "public", "created_at"]


class SetUploadSerializer(StrictSerializer):
    file = serializers.FileField()
    name = serializers.CharField(default="", allow_blank=True)
    public = serializers.BooleanField(default=False, help_text="Let visitors read its text.")


class SetChangeSerializer(StrictSerializer):
    public = serializers.BooleanField(required=False, help_text="Let visitors read its text.")
