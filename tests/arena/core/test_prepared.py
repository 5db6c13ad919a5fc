from django.db.models import CharField, UUIDField

from arena.battles.models import Conversation
from arena.core.prepared import Prepared, Slot
from tests.arena.battles.factories import make_voter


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
