"""What the battle routes take and give."""

from typing import Any

from django.db.models import BigIntegerField
from rest_framework import serializers

from arena.api.common.parsing import StrictSerializer
from arena.battles.models import Conversation, Outcome, Side
from arena.battles.transcripts import ShownReply, ShownTurn, Transcript
from arena.battles.turns.history import MAX_EARLIER_MESSAGES
from arena.battles.voting.feedback import MAX_FEEDBACK_LENGTH
from arena.battles.voting.votes import Ballot

_DROPPED_HISTORY = "Whether a model had no room for the oldest messages."


def _check_turn(turn: int) -> None:
    """Not `max_value`, which would narrow the published schema."""
    if turn > BigIntegerField.MAX_BIGINT:
        raise serializers.ValidationError("No turn has so large an id.")


class EarlierMessageSerializer(StrictSerializer):
    role = serializers.ChoiceField(["system", "developer", "user", "assistant"])
    content = serializers.CharField(allow_blank=True, trim_whitespace=False)


class NewBattleSerializer(StrictSerializer):
    voter = serializers.CharField(max_length=200, help_text="Your product's id for the user.")
    character = serializers.CharField(
        required=False, allow_null=True, allow_blank=True, help_text="A character's slug."
    )
    mode = serializers.ChoiceField(Conversation.Mode.choices, default=Conversation.Mode.COMPARE)
    messages = serializers.ListField(
        child=EarlierMessageSerializer(),
        required=False,
        max_length=MAX_EARLIER_MESSAGES,
        help_text="The chat so far, system text included. The next message goes to `messages/`.",
    )
    tags = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="Each has a public leaderboard. Letter case does not matter.",
    )


class MessageSerializer(StrictSerializer):
    text = serializers.CharField()
    stream = serializers.BooleanField(default=False)


class NewVoteSerializer(StrictSerializer):
    winner = serializers.ChoiceField(Outcome.choices)
    turn = serializers.IntegerField(
        required=False,
        min_value=1,
        validators=[_check_turn],
        help_text="The last turn that the voter has seen. The vote then covers no later one.",
    )
    comment = serializers.CharField(
        required=False, allow_blank=True, max_length=MAX_FEEDBACK_LENGTH
    )


class ReplyReportSerializer(StrictSerializer):
    turn = serializers.IntegerField(min_value=1, validators=[_check_turn])
    side = serializers.ChoiceField(Side.choices)
    reason = serializers.CharField(default="", allow_blank=True, max_length=MAX_FEEDBACK_LENGTH)


class BattleFaultSerializer(serializers.Serializer):
    detail = serializers.CharField()


class ReplyTextSerializer(serializers.Serializer):
    text = serializers.CharField()
    finish_reason = serializers.CharField(
        allow_null=True, help_text="stop, length or tool_calls. Null where it is not known."
    )


class RepliesSerializer(serializers.Serializer):
    turn = serializers.IntegerField()
    a = ReplyTextSerializer()
    b = ReplyTextSerializer()
    dropped_history = serializers.BooleanField(help_text=_DROPPED_HISTORY)


class BallotSerializer(serializers.Serializer):
    """For a pick, all but `id` is null until the conversation is revealed."""

    id = serializers.IntegerField(help_text="The vote's id.")
    a = serializers.CharField(allow_null=True)
    b = serializers.CharField(allow_null=True)
    counted = serializers.BooleanField(allow_null=True)
    excluded_reason = serializers.CharField(allow_null=True)
    explanation = serializers.CharField(allow_null=True, help_text="The reason, for the voter.")


def ballot_fields(ballot: Ballot) -> dict[str, Any]:
    vote = ballot.vote
    revealing = {
        "a": ballot.model_a,
        "b": ballot.model_b,
        "counted": vote.counted,
        "excluded_reason": vote.excluded_reason or None,
        "explanation": vote.explanation or None,
    }
    return {"id": vote.pk, **(revealing if ballot.is_revealed else dict.fromkeys(revealing))}


class BattleReplySerializer(ReplyTextSerializer):
    submission_id = serializers.SerializerMethodField(help_text="Null until it is revealed.")
    reasoning = serializers.CharField(allow_null=True, help_text="Null until it is revealed.")

    def get_submission_id(self, reply: ShownReply) -> str | None:
        return reply.submission.submission_id if reply.submission else None


class BattleTurnSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    state = serializers.CharField(
        help_text="replying, complete, failed, timed_out, too_long or stopped."
    )
    text = serializers.CharField(source="prompt")
    a = BattleReplySerializer(source="reply_a")
    b = BattleReplySerializer(source="reply_b")
    dropped_history = serializers.BooleanField(help_text=_DROPPED_HISTORY)
    winner = serializers.CharField(source="outcome", allow_null=True)
    excluded_reason = serializers.SerializerMethodField()

    def get_excluded_reason(self, turn: ShownTurn) -> str | None:
        return (turn.revealed_vote.excluded_reason or None) if turn.revealed_vote else None


class BattleSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="conversation.id")
    mode = serializers.ChoiceField(Conversation.Mode.choices)
    first_message = serializers.SerializerMethodField(help_text="The character's greeting.")
    turns = BattleTurnSerializer(many=True)

    def get_first_message(self, transcript: Transcript) -> str | None:
        return transcript.greeting if transcript.character_name else None
