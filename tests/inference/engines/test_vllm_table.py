import os
from pathlib import Path

import pytest

from inference.artifacts.inspection.reply_formats import REASONING_FORMATS, TOOL_FORMATS
from inference.engines.vllm.table import read_table, table


def test_every_format_has_the_name_of_one_of_vllms_parsers():
    assert {each.name for each in TOOL_FORMATS} <= set(table().tool_parsers)
    assert {each.name for each in REASONING_FORMATS} <= set(table().reasoning_parsers)


def test_the_table_is_that_of_the_installed_vllm():
    if not (python := os.environ.get("RINGSIDE_TEST_VLLM_PYTHON")):
        pytest.skip("RINGSIDE_TEST_VLLM_PYTHON does not name a Python that has vLLM")
    [package] = Path(python).parent.parent.glob("lib/*/site-packages/vllm")
    assert read_table(package) == table()
