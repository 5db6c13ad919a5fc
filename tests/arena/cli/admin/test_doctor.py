from tests.scripted_server import ScriptedServer
from tests.site import Site, free_port
from tests.support import wait_for


def findings(site, **settings):
    result = site.run("doctor", check=False, **settings)
    assert "Traceback" not in result.stderr
    lines = result.stdout.splitlines()
    return result.returncode, {line[9:21].strip(): (line[:8].strip(), line[22:]) for line in lines}


def test_it_says_what_a_new_arena_lacks_and_sees_it_mended(tmp_path):
    site = Site(tmp_path)
    code, found = findings(site)
    assert (code, found["Database"][0], "ringside serve" in found["Database"][1]) == (
        0,
        "warning",
        True,
    )
    with ScriptedServer() as models, site:
        site.wait_until_deployed(*(site.submit_endpoint(name, models.base_url) for name in "ab"))
        wait_for(lambda: all(q["is_working"] for q in site.api("GET", "status/")["queues"]), "jobs")
        code, found = findings(site)
    subjects = ("Database", "Secret key", "Operators", "Jobs", "Battles")
    assert (code, {found[subject][0] for subject in subjects}) == (0, {"ok"})
    code, found = findings(site, SECRET_KEY="another")
    assert (code, found["Secret key"][0]) == (1, "failed")


def test_one_failure_hides_no_other_and_none_shows_a_password(tmp_path):
    code, found = findings(
        Site(tmp_path),
        DATABASE_URL=f"postgresql://ann:hunter2@127.0.0.1:{free_port()}/arena",
        REDIS_URL=f"redis://:hunter2@127.0.0.1:{free_port()}",
        PUBLIC_URL="https://arena.example",
    )
    failed = {subject for subject, (level, _) in found.items() if level == "failed"}
    assert (code, failed) == (1, {"Database", "Broker", "Web"})
    assert "hunter2" not in str(found)
