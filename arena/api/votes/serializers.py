from rest_framework import serializers

from arena.api.common.pagination import PageQuery
from arena.api.common.parsing import StrictSerializer
from arena.battles.models import Dispute, Vote, Voter
from arena.battles.moderation.actions import MAX_REASON_LENGTH
from arena.battles.moderation.listings import known_name


def _either(help_text: str) -> serializers.BooleanField:
    return serializers.BooleanField(required=False, help_text=help_text)


def _exactly(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, max_length=200, help_text=help_text)


class Filters(StrictSerializer, PageQuery):
    """A misspelt filter is refused, as ignoring it would list the wrong rows."""


class VoteFilters(Filters):
    counted = _either("False lists the excluded votes.")
    excluded_reason = _exactly("Such as `leak` or `voided`.")
    voter = serializers.IntegerField(required=False, min_value=1, max_value=2**63 - 1)
    submission = _exactly("The id of a submission on either side.")
    category = _exactly("A character's category, or an imported one, in any letter case.")
    imported = _either("False lists the votes that were cast here.")
    since = serializers.DateTimeField(required=False)


class VoterFilters(Filters):
    flagged = _either("Whether the detector has flagged them.")
    banned = _either("Whether an operator has banned them.")
    kind = serializers.ChoiceField(Voter.Kind.values, required=False)
    name = _exactly("A user name, or the id that a product or file gave.")


class ReportFilters(Filters):
    resolved = _either("False lists the open reports.")


class DisputeFilters(Filters):
    state = serializers.ChoiceField(Dispute.State.values, required=False)


class ModerationSerializer(StrictSerializer):
    reason = serializers.CharField(
        default="", allow_blank=True, max_length=MAX_REASON_LENGTH, help_text="For the audit log."
    )


class StoredVoteSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    a = serializers.CharField(source="model_a")
    b = serializers.CharField(source="model_b")
    winner = serializers.CharField(source="outcome", help_text="a, b, tie or both_bad.")
    chance_a = serializers.FloatField(allow_null=True, help_text="A judge's soft preference.")
    voter = serializers.IntegerField(source="voter_id", allow_null=True)
    network = serializers.IntegerField(
        source="source_id", allow_null=True, help_text="A guest's network, by its id in `voters/`."
    )
    category = serializers.CharField()
    imported = serializers.SerializerMethodField()
    forfeit = serializers.BooleanField(source="is_forfeit", help_text="The loser failed to answer.")
    counted = serializers.BooleanField()
    excluded_reason = serializers.SerializerMethodField()
    explanation = serializers.CharField(help_text="The reason, as a sentence.")
    created_at = serializers.DateTimeField(allow_null=True)

    def get_imported(self, vote: Vote) -> bool:
        return vote.battle_id is None

    def get_excluded_reason(self, vote: Vote) -> str | None:
        return vote.excluded_reason or None


class VoterSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    kind = serializers.CharField(help_text=f"One of {', '.join(Voter.Kind.values)}.")
    name = serializers.SerializerMethodField(help_text="Empty for a browser or network.")
    num_votes = serializers.IntegerField()
    num_excluded = serializers.IntegerField()
    flagged = serializers.SerializerMethodField()
    banned = serializers.SerializerMethodField()
    flagged_at = serializers.DateTimeField(allow_null=True)
    flag_reason = serializers.CharField()
    flag_evidence = serializers.DictField()
    banned_at = serializers.DateTimeField(allow_null=True)
    ban_reason = serializers.CharField()
    cleared_at = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()

    def get_name(self, voter: Voter) -> str:
        return known_name(voter)

    def get_flagged(self, voter: Voter) -> bool:
        return voter.flagged_at is not None

    def get_banned(self, voter: Voter) -> bool:
        return voter.banned_at is not None


class ReportedReplySerializer(serializers.Serializer):
    id = serializers.IntegerField()
    submission_id = serializers.CharField(source="submission.submission_id")
    voter = serializers.IntegerField()
    prompt = serializers.CharField(source="turn.prompt")
    reply = serializers.CharField(source="reply_text", read_only=True)
    reason = serializers.CharField()
    created_at = serializers.DateTimeField()
    resolved_at = serializers.DateTimeField(allow_null=True)


class DisputeSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    submission_id = serializers.CharField(source="submission.submission_id")
    state = serializers.CharField(help_text=f"One of {', '.join(Dispute.State.values)}.")
    reason = serializers.CharField()
    elo = serializers.FloatField(help_text="The size of the shift. It is negative for a fall.")
    first_vote = serializers.IntegerField(help_text="The id of the first vote after the shift.")
    holds = serializers.ListField(
        child=serializers.CharField(), help_text="The submissions whose retirement waits for it."
    )
    created_at = serializers.DateTimeField()
    settled_at = serializers.DateTimeField(allow_null=True)
