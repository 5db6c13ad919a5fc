import json
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest
from click.testing import CliRunner

from arena.cli import main
from tests.arena.leaderboard.imports.files import honest_rows, rigged_rows, write_csv
from tests.site import RINGSIDE, Site
from tests.support import wait_for


@pytest.fixture
def run(db):
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def file(tmp_path):
    return write_csv(tmp_path / "votes.csv", honest_rows(20))


def test_import_says_what_was_new(run, file):
    assert run("import", file).stdout == "Imported 20 votes.\n"
    assert run("import", file).stdout == "Imported 0 votes. The arena already held 20.\n"


def test_an_import_is_undone_as_it_says(run, file):
    command = run("import", file).stderr.split("`")[1].split()[1:]
    assert "is void" in run(*command).stdout
    assert run("imports").stdout.split()[2:] == ["void", "20", "added", "votes.csv"]
    run("imports", "restore", command[-1])
    assert run("imports").stdout.split()[2] == "done"


def test_an_unknown_import_is_bad_input(run):
    result = run("imports", "void", 10**30)
    assert (result.exit_code, "There is no import" in result.stderr) == (2, True)


def test_a_missing_file_is_bad_input(run, file, tmp_path):
    result = run("import", file, tmp_path / "absent.csv")
    assert result.exit_code == 2
    assert "absent.csv: cannot be read" in result.stderr
    assert run("export").stdout == ""


def test_flagged_voters_are_named_on_stderr(run, tmp_path):
    result = run("import", write_csv(tmp_path / "v.csv", [*honest_rows(1000), *rigged_rows(40)]))
    assert "Flagged voter rigger" in result.stderr
    assert "--exclude-flagged" in result.stderr


def test_export_writes_json_lines_to_stdout(run, file):
    run("import", file)
    assert len([json.loads(line) for line in run("export").stdout.splitlines()]) == 20


def test_the_outputs_name_chooses_the_format(run, file, tmp_path):
    run("import", file)
    run("export", "--output", tmp_path / "out.parquet")
    assert (tmp_path / "out.parquet").read_bytes().startswith(b"PAR1")


def test_an_output_that_cannot_be_written_is_bad_input(run, tmp_path):
    result = run("export", "--output", tmp_path / "absent" / "out.csv")
    assert (result.exit_code, "Cannot write" in result.stderr) == (2, True)


def test_an_import_killed_while_storing_shows_nothing_until_it_is_completed(tmp_path):
    site = Site(tmp_path)
    file = write_csv(tmp_path / "many.csv", honest_rows(20_000))

    def has_stored_votes():
        assert process.poll() is None
        address = f"file:{site.home}/ringside.sqlite3?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute("SELECT 1 FROM battles_vote").fetchone()

    with subprocess.Popen([*RINGSIDE, "import", file], env=site.environment) as process:
        try:
            wait_for(has_stored_votes, "the first batch", seconds=300)
        finally:
            process.kill()
    assert site.run("export").stdout == ""
    assert site.run("import", file).stdout == "Imported 0 votes. The arena already held 20,000.\n"
    assert site.run("export").stdout.count("\n") == 20_000
