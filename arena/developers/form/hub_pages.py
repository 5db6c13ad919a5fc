"""People paste the address of a model's page where its repo is asked for."""

import re
from urllib.parse import unquote

_HUB_PAGE = re.compile(
    r"""(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)
    /(?!datasets/|spaces/)(?P<repo>[^/?\#]+/[^/?\#]+)
    (?:
        /(?:tree|commits?)/(?P<revision>[^/?\#]+)
        | /(?:blob|resolve)/(?P<file_revision>[^/?\#]+)/(?P<file>[^?\#]+)
    )?
    /?(?:[?\#].*)?""",
    re.VERBOSE,
)


def fields_in(address: str) -> dict[str, str]:
    """What the address says, by the form's fields. Empty if it is no model's page."""
    if not (page := _HUB_PAGE.fullmatch(address)):
        return {}
    fields = {"model_repo": page["repo"]}
    if (revision := page["revision"] or page["file_revision"] or "main") != "main":
        fields["revision"] = unquote(revision)
    if (file := unquote(page["file"] or "")).endswith(".gguf"):
        fields["gguf_file"] = file
    return fields
