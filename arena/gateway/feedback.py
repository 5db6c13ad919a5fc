"""What a product's users say: a vote on a duel, or a thumb on a single reply."""

from typing import NamedTuple

from django.db.models import Count, Q, QuerySet

from arena.battles.texts import checked_text
from arena.battles.voters import KeyedProduct
from arena.battles.voting.feedback import MAX_FEEDBACK_LENGTH, comment_on_vote
from arena.battles.voting.votes import Ballot, cast_vote
from arena.core.database import write_transaction
from arena.core.errors import Conflict, NotFound
from arena.gateway.completion_ids import conversation_in, read_single_id
from arena.gateway.models import Feedback, Key
from arena.submissions.models import Submission

NO_SUCH_COMPLETION = "This product has no such completion."


class Thumbs(NamedTuple):
    up: int
    down: int

    @property
    def approval_rate(self) -> float | None:
        return self.up / (self.up + self.down) if self.up or self.down else None


def vote_on_duel(completion_id: str, key: Key, winner: str, comment: str = "") -> Ballot:
    if read_single_id(key.product_id, completion_id):
        raise Conflict("This completion was no duel. Send a thumb to its feedback route.")
    if (conversation_id := conversation_in(completion_id)) is None:
        raise NotFound(NO_SUCH_COMPLETION)
    product = KeyedProduct(key.product_id)
    ballot = cast_vote(conversation_id, product, winner)
    if comment:
        comment_on_vote(conversation_id, product, comment, vote_id=ballot.vote.pk)
    return ballot


@write_transaction()
def give_feedback(completion_id: str, key: Key, *, is_up: bool, comment: str = "") -> Feedback:
    """A later one replaces it, as people change their mind."""
    comment = checked_text("comment", comment, max_length=MAX_FEEDBACK_LENGTH, required=False)
    if conversation_in(completion_id):
        raise Conflict("This completion was a duel. Send a vote to its vote route.")
    if (single := read_single_id(key.product_id, completion_id)) is None:
        raise NotFound(NO_SUCH_COMPLETION)
    columns = {"key": key, "is_up": is_up, "comment": comment, **single._asdict()}
    return Feedback.objects.update_or_create(completion_id=completion_id, defaults=columns)[0]


def comments_on(submission: Submission) -> QuerySet[Feedback]:
    return Feedback.objects.filter(submission=submission).exclude(comment="").order_by("-pk")


def thumbs_of(submission: Submission) -> Thumbs:
    counts = Feedback.objects.filter(submission=submission).aggregate(
        up=Count("pk", filter=Q(is_up=True)), down=Count("pk", filter=Q(is_up=False))
    )
    return Thumbs(**counts)
