from tests.browser.pages import check_page, press, see
from tests.ratings.formats.samples import workbook


def choose(page, label, name, rows):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": workbook(rows)}
    page.get_by_label(label, exact=True).set_input_files(file)


def test_an_operator_imports_a_workbook_and_voids_it(site, desk):
    desk.on("dialog", lambda dialog: dialog.accept())
    desk.goto(f"{site.url}/operate/imports/")
    rows = [["Model A", "Model B", "Winner"], ["kestrel_v1", "club-model", "tie"]]
    choose(desk, "Vote file", "club.xlsx", rows)
    press(desk, "Import votes")
    see(desk, "names this arena's own kestrel_v1")
    choose(desk, "Vote file", "club.xlsx", rows)
    desk.get_by_label("Merge with").check()
    press(desk, "Import votes")
    see(desk, "Added 1 vote")
    desk.get_by_role("button", name="Void import").first.click()
    see(desk, "None of them counts now.")
    check_page(desk, "imports-void")


def test_an_operator_uploads_a_set_and_makes_it_public(site, desk):
    desk.on("dialog", lambda dialog: dialog.accept())
    desk.goto(f"{site.url}/evaluations/manage/")
    choose(desk, "File", "riddles.xlsx", [["Prompt"], ["What has keys and no locks?"]])
    press(desk, "Upload")
    desk.get_by_role("button", name="Make public").click()
    see(desk, "riddles v1 is public.")
    check_page(desk, "evaluations-sets")
