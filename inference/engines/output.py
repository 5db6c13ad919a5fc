"""Finds the cause of a failure in what an engine printed."""

import re

MAX_LENGTH = 300
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# vLLM and llama.cpp name the cause first, and then wind down for many lines.
VLLM_CAUSE = re.compile(r"^\(\w+ pid=\d+\).*?\b(\w+Error: (?!.*[Ss]ee root cause|\d+ valid).+)")
# A setting that vLLM refuses comes between pydantic's count of errors and its link.
VLLM_SETTING = re.compile(r"\bValue error, (.+?)(?: \[type=|$)")
LLAMA_CPP_CAUSE = re.compile(r"((?:error loading model|failed to quantize|couldn't bind).+)")


def failure_line(output: str) -> str:
    lines = [line.strip() for line in COLOUR.sub("", output).splitlines() if line.strip()]
    patterns = (VLLM_CAUSE, VLLM_SETTING, LLAMA_CPP_CAUSE)
    causes = [found[1] for line in lines for each in patterns if (found := each.search(line))]
    line = causes[0] if causes else lines[-1] if lines else "it printed nothing"
    return line[:MAX_LENGTH].rstrip(".")


def without_folders(line: str) -> str:
    """Submitters read failures, and have no business with the server's paths."""
    return re.sub(r"(?<![\w/:])/(?:[^\s/'\"]+/)+", "", line)
