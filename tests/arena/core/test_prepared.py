from django.db.models import CharField, UUIDField
from django.utils import timezone

from arena.battles.models import Conversation, Vote
from arena.core.prepared import Prepared, Slot, insert
from tests.arena.battles.factories import make_voter
from tests.arena.submissions.factories import make_submission


def test_it_is_built_once_and_gives_fresh_rows_for_each_argument(db, django_assert_num_queries):
    builds = []

    @Prepared
    def find():
        builds.append(1)
        wanted = {"pk": Slot("key", UUIDField()), "voter__name": Slot("name", CharField())}
        return Conversation.objects.select_related("voter").filter(mode="compare", **wanted)

    ann, bo = (Conversation.objects.create(voter=make_voter(name)) for name in ("ann", "bo' --%s"))
    with django_assert_num_queries(3):
        [found] = find(key=ann.pk, name="ann")
        assert (found, found.created_at, found.voter.name) == (ann, ann.created_at, "ann")
        assert find(key=bo.pk, name="bo' --%s") == [bo]
        assert find(key=bo.pk, name="ann") == []
    assert builds == [1]


def test_an_inserted_row_is_stored_as_a_saved_one_is(db):
    columns = {
        "submission_a": make_submission("ada"),
        "submission_b": make_submission("bo"),
        "outcome": "tie",
        "category": "it's 100%s",
        "created_at": timezone.now(),
        "chance_a": 0.25,
    }
    saved = Vote.objects.create(key="saved", **columns)
    inserted = insert(Vote(key="inserted", **columns))
    rows = Vote.objects.values()
    assert rows.get(pk=inserted.pk) == rows.get(pk=saved.pk) | {
        "id": inserted.pk,
        "key": "inserted",
    }
