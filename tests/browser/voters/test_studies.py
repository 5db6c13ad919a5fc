"""From two files to a decision, as the organiser and as the voters."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.pages import PHONE, check_page, follow, press, see

SIZE = 12


@pytest.fixture
def files(tmp_path):
    replies = {"old": "Perhaps {}.", "new": "It is **exactly** {}, since each side adds half."}
    for name, reply in replies.items():
        rows = [f'What is {n} + {n}?,"{reply.format(2 * n)}",kind {n % 2}' for n in range(SIZE)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["prompt,output,category", *rows]))
    return [tmp_path / f"{name}.csv" for name in replies]


def vote_by_key(page, done):
    see(page, f"{done} of {SIZE} done")
    page.wait_for_load_state()
    page.keyboard.press(
        "1" if "exactly" in page.locator(".study-reply").first.inner_text() else "2"
    )
    page.keyboard.press("Enter")
    see(page, f"{done + 1} of {SIZE} done")


def vote_on_all(site, study, voter):
    route = f"studies/{study}/"
    while task := site.api("POST", f"{route}next/", {"voter": voter}):
        winner = "a" if "exactly" in task["a"]["text"] else "b"
        site.api("POST", f"{route}votes/", {"task": task["id"], "winner": winner})


def test_two_files_lead_to_a_decision(site, desk, page, files, tmp_path):
    follow(desk, "Studies")
    follow(desk, "New study")
    desk.get_by_label("Name").fill("Sums")
    desk.get_by_label("Question").fill("Which is more accurate?")
    desk.get_by_label("Files of outputs").set_input_files(files)
    check_page(desk, "study-new")
    press(desk, "Make the study")
    see(desk, "No verdict yet")
    link, study = desk.locator("#link").inner_text(), desk.url.split("/")[-2]

    page.goto(link)
    page.get_by_label("Your name").fill("Ann")
    page.keyboard.press("Enter")
    see(page, f"0 of {SIZE} done")
    check_page(page, "study-vote")
    page.keyboard.type("1 2 ")  # Neither stray typing nor Enter on a reason casts a vote.
    page.get_by_label("Clearer").press("Enter")
    page.keyboard.type("qcToo vague, 1 of them.")
    page.keyboard.press("Escape")
    vote_by_key(page, 0)
    expect(page.get_by_label("Comment")).to_have_value("")
    page.goto(link)  # Another day.
    vote_by_key(page, 1)

    for voter in ("Bo", "Cy", "Di"):
        vote_on_all(site, study, voter)
    for text in ("new is better than old", "You can stop", "Too vague, 1 of", "More accurate (1)"):
        see(desk, text)
    desk.locator("summary", has_text="Prompt").first.click()
    check_page(desk, "study-report")
    with desk.expect_download() as download:
        follow(desk, "Download the report")
    download.value.save_as(tmp_path / "report.html")

    follow(desk, "Compare")
    desk.get_by_label("Margin").fill("10")
    press(desk, "Compare")
    see(desk, "new is better than old")
    follow(desk, "Voters")
    press(desk, "Withdraw")
    see(desk, "Withdrawn")
    check_page(desk, "study-voters")
    assert page.request.get(link).status == 404

    page.goto((tmp_path / "report.html").as_uri())
    see(page, "new is better than old")
    expect(page.locator("#verdict")).to_have_css("border-top-width", "1px")


def test_the_commands_gate_a_build(site, files):
    def run(*arguments, token=site.token):
        return site.run(*arguments, check=False, URL=site.url, TOKEN=token)

    made = json.loads(run("study", files[0], "--outputs", *files, "--json").stdout)
    study = ("--study", made["id"])
    assert run("compare", "old", "new", *study).returncode == 3
    for voter in ("Bo", "Cy", "Di"):
        vote_on_all(site, made["id"], voter)
    passed = run("compare", "old", "new", *study, "--wait")
    assert (passed.returncode, passed.stdout[:14]) == (0, "new is better.")
    assert run("compare", "new", "old", *study).returncode == 1
    assert run("compare", "old", "new", *study, token="revoked").returncode == 2


def test_a_worker_writes_a_live_models_replies(site, page, files):
    arguments = files[0], "--outputs", files[0], "--model", "kestrel_v1"
    page.goto(site.run("study", *arguments, URL=site.url, TOKEN=site.token).stdout.strip())
    page.get_by_label("Your name").fill("Ann")
    press(page, "Start voting")
    see(page, f"0 of {SIZE} done")


def test_a_phone_shows_long_replies_a_swipe_apart(site, new_page, files):
    for path in files:
        path.write_text(f"prompt,output\nWhy?,{f'So says {path.stem}. ' * 80}")
    page = new_page(viewport=PHONE)
    page.goto(site.run("study", "--outputs", *files, URL=site.url, TOKEN=site.token).stdout.strip())
    page.get_by_label("Your name").fill("Ann")
    press(page, "Start voting")
    expect(page.get_by_role("button", name="Read B")).to_contain_text("not seen")
    press(page, "Read B")
    expect(page.get_by_role("heading", name="Reply B")).to_be_in_viewport(ratio=1)
