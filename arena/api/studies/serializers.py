from dataclasses import asdict
from typing import Any

from rest_framework import serializers

from arena.api.common.parsing import StrictSerializer
from arena.evaluations.models import OutputSet, PromptSet
from arena.studies.making import creation
from arena.studies.making.files import MAX_MODELS
from arena.studies.managing import link_of
from arena.studies.models import Invitation, Study, Winner
from arena.studies.results import checks
from arena.studies.results.decisions import Results
from arena.studies.results.progress import progress_of
from arena.studies.voting import MAX_COMMENT_CHARACTERS
from arena.submissions.lookup import submitted


def key_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=2**62, **options)


def _list(child: serializers.Field, **options: Any) -> serializers.ListField:
    return serializers.ListField(child=child, max_length=MAX_MODELS, required=False, **options)


def _text(max_length: int, **options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=max_length, required=False, allow_blank=True, **options)


def _set(model: type[PromptSet | OutputSet], **options: Any) -> serializers.Field:
    rows = model.objects.all()
    return serializers.PrimaryKeyRelatedField(queryset=rows, pk_field=key_field(), **options)


class SubmissionIdField(serializers.SlugRelatedField):
    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(serializers.CharField().run_validation(data))


class NewStudySerializer(StrictSerializer):
    name = serializers.CharField(max_length=200)
    prompt_set = _set(PromptSet, required=False)
    prompts = serializers.FileField(required=False, help_text="In place of `prompt_set`.")
    submissions = _list(SubmissionIdField("submission_id", queryset=submitted()))
    output_sets = _list(_set(OutputSet))
    outputs = _list(serializers.FileField())
    question = _text(500)
    reasons = _list(serializers.CharField(), help_text="What a voter may tick.")
    votes_per_pair = serializers.IntegerField(
        min_value=1, max_value=creation.MAX_VOTES_PER_PAIR, required=False, allow_null=True
    )
    judge = _text(200, help_text="A submission's id, or `arena` for the evaluations' judge.")
    rubric = _text(creation.MAX_RUBRIC_CHARACTERS)
    partial = serializers.BooleanField(  # type: ignore[assignment]
        default=False, help_text="Do without the outputs and prompts that do not match."
    )


class StudyChangeSerializer(StrictSerializer):
    closed = serializers.BooleanField(required=False)


class StudySummarySerializer(serializers.ModelSerializer):
    state = serializers.CharField(help_text="`preparing`, `open` or `closed`.")
    owner = serializers.CharField(source="owner.username")
    models = serializers.ListSerializer(source="candidates", child=serializers.CharField())  # type: ignore[var-annotated]
    reasons = serializers.ListField(child=serializers.CharField())
    link = serializers.SerializerMethodField(help_text="Whoever has it can join and vote.")

    class Meta:
        model = Study
        fields = [
            *("id", "name", "state", "owner", "models", "question", "reasons", "rubric"),
            *("votes_per_pair", "link", "created_at"),
        ]

    def get_link(self, study: Study) -> str:
        return link_of(self.context["request"], study)


class StudyFailuresSerializer(serializers.Serializer):
    model = serializers.CharField()
    count = serializers.IntegerField()
    example = serializers.CharField()


class StudyProgressSerializer(serializers.Serializer):
    votes = serializers.IntegerField()
    votes_wanted = serializers.IntegerField(allow_null=True)
    voters = serializers.IntegerField()
    pairs = serializers.IntegerField(help_text="Those that need a vote.")
    pairs_voted = serializers.IntegerField()
    pairs_identical = serializers.IntegerField()
    pairs_judged = serializers.IntegerField()
    replies_done = serializers.IntegerField()
    replies_total = serializers.IntegerField()
    replies_failed = serializers.IntegerField()
    failures = StudyFailuresSerializer(many=True)
    is_working = serializers.BooleanField(help_text="A model or the judge has more to do.")
    is_stopped = serializers.BooleanField(help_text="One gave up; `resume/` asks it again.")


class StudyJudgeSerializer(serializers.Serializer):
    name = serializers.CharField()
    agreement = serializers.FloatField(allow_null=True, help_text="With the voters.")
    order_agreement = serializers.FloatField(allow_null=True)
    results = serializers.ListField(child=serializers.DictField())


class StudyFiguresSerializer(serializers.Serializer):
    progress = StudyProgressSerializer()
    agreement = serializers.FloatField(
        allow_null=True, help_text="How often two voters gave one pair the same verdict."
    )
    results = serializers.ListField(
        child=serializers.DictField(), help_text="Rows as in `ringside rate --json`."
    )
    judge_only = serializers.BooleanField(help_text="No person voted; `results` is the judge's.")
    judge = StudyJudgeSerializer(allow_null=True)


class StudySerializer(StudySummarySerializer, StudyFiguresSerializer):
    class Meta(StudySummarySerializer.Meta):
        fields = [*StudySummarySerializer.Meta.fields, *StudyFiguresSerializer().fields]


def describe_study(study: Study, request: Any) -> dict[str, Any]:
    results = Results(study)
    people, judge = results.people.cast, results.judge
    figures = {
        "progress": progress_of(results),
        "agreement": checks.agreement_of_voters(people).share,
        "results": [asdict(row) for row in results.deciding.table.rows],
        "judge_only": results.is_judge_only,
        "judge": study.judge
        and {
            "name": str(study.judge),
            "agreement": checks.agreement_of_judge(judge.cast, people).share,
            "order_agreement": checks.agreement_of_orders(judge.cast).share,
            "results": [asdict(row) for row in judge.table.rows] if judge.cast else [],
        },
    }
    summary = StudySummarySerializer(study, context={"request": request})
    return {**summary.data, **StudyFiguresSerializer(figures).data}


class StudyVoterSerializer(StrictSerializer):
    voter = serializers.CharField(max_length=200, help_text="A name. The caller vouches for it.")


class StudyReplySerializer(serializers.Serializer):
    text = serializers.CharField(help_text="Its reply to `prompt`.")
    turns = serializers.ListField(child=serializers.CharField(), help_text="To each of `turns`.")


class StudyTaskSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    prompt = serializers.CharField()
    persona = serializers.CharField()
    turns = serializers.ListField(
        child=serializers.CharField(), help_text="`prompt`, and any more."
    )
    a = StudyReplySerializer()
    b = StudyReplySerializer()


class StudyVoteSerializer(StrictSerializer):
    task = key_field()
    winner = serializers.RegexField(f"^({'|'.join(Winner.values)})$")
    comment = _text(MAX_COMMENT_CHARACTERS)
    reasons = _list(serializers.CharField())


class NewStudyInvitationSerializer(StrictSerializer):
    name = serializers.CharField(max_length=200)


class StudyInvitationSerializer(serializers.ModelSerializer):
    link = serializers.SerializerMethodField()
    votes = serializers.IntegerField(default=0)

    class Meta:
        model = Invitation
        fields = ["id", "name", "link", "votes", "withdrawn_at"]

    def get_link(self, voter: Invitation) -> str:
        return link_of(self.context["request"], voter)


class WithdrawalSerializer(StrictSerializer):
    discard_votes = serializers.BooleanField(default=False)
