from tests.browser.pages import check_page, follow, see
from tests.inference.artifacts.models import base_files, write_folder


def test_an_operator_starts_a_training_and_reads_why_it_ended(site, desk, tmp_path):
    follow(desk, "Operate")
    follow(desk, "Training")
    form = desk.get_by_role("form", name="Reward model")
    form.get_by_label("Base").fill(str(write_folder(tmp_path, base_files())))
    form.get_by_text("Only some of the votes").click()
    form.get_by_label("Tag").fill("unused")
    form.get_by_role("button", name="Train a reward model").dblclick()
    see(desk, "found 0; collect more votes")
    check_page(desk, "training")
    follow(desk, "Training")
    see(desk, "Failed")
    check_page(desk, "trainings")
    assert len(site.everything("trainings/")) == 1
