"""A foreign file against a running arena, with the default policy."""

from itertools import combinations

from tests.arena.leaderboard.imports.files import beatings, write_csv
from tests.arena.leaderboard.seeding import inside
from tests.scripted_server import ScriptedServer
from tests.site import Site
from tests.support import wait_for


def vote_live(results):
    from arena.submissions.models import Submission
    from tests.arena.leaderboard.factories import play

    models = Submission.objects.in_bulk(field_name="submission_id")
    for one, other, wins, losses in results:
        play(models[one], models[other], wins, losses, live=True)


def test_another_arenas_file_never_retires_the_leader_and_is_undone_at_once(tmp_path):
    with ScriptedServer() as server, Site(tmp_path) as site:
        names = [site.submit_endpoint(n, server.base_url) for n in ("lead", "a", "b", "c", "weak")]
        site.wait_until_deployed(*names)
        leader, *rivals, weak = names

        def ranking():
            return [row["submission_id"] for row in site.everything("leaderboard/")]

        results = [(one, other, 30, 30) for one, other in combinations(rivals, 2)]
        inside(site, vote_live, results + [(leader, rival, 45, 15) for rival in rivals])
        wait_for(lambda: ranking()[:1] == [leader], "the leader to lead")

        file = write_csv(tmp_path / "theirs.csv", beatings(rivals, leader, 300))
        refused = site.run("import", file, check=False)
        assert (refused.returncode, leader in refused.stderr) == (2, True)
        site.run("import", "--merge", file)
        wait_for(lambda: ranking().index(leader) >= 3, "the leader to fall")

        # This retirement shows that a review has run since the merge.
        inside(site, vote_live, [(weak, rival, 3, 57) for rival in rivals])
        wait_for(lambda: site.status(weak) == "inactive", "the weak model to retire")
        assert site.status(leader) == "deployed"

        site.api("POST", f"imports/{site.everything('imports/')[0]['id']}/void/")
        wait_for(lambda: ranking()[0] == leader, "the leader to lead again")
