import subprocess
import sys
import zipfile

from tests.support import REPOSITORY

SHOW_A_PAGE = """
import django
django.setup()
import arena
from django.contrib.staticfiles import finders
from django.template.loader import get_template
print(arena.__file__, get_template("base.html").origin, finders.find("css/base.css"), sep="\\n")
"""


def test_the_wheel_finds_its_own_templates_and_static_files(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    installed = tmp_path / "installed"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed)
    environment = {
        "PYTHONPATH": str(installed),
        "DJANGO_SETTINGS_MODULE": "arena.settings",
        "RINGSIDE_HOME": str(tmp_path / "home"),
    }
    paths = subprocess.check_output(
        [sys.executable, "-c", SHOW_A_PAGE], cwd=tmp_path, env=environment, text=True
    ).splitlines()
    assert [path.startswith(f"{installed}/arena/") for path in paths] == [True] * 3
