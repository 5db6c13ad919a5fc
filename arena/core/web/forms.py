"""The base of every form that edits something stored."""

import hashlib
from collections.abc import Sequence
from typing import Any, ClassVar

from django import forms

SEEN = "seen"


class EditForm(forms.Form):
    """Saves only what its user edited, so a page left open overwrites nobody's change.

    Give it the stored values as `initial`. It carries a digest of each value that it showed. When
    it comes back, a field that was left alone takes the value that is stored now. A field that was
    changed both here and elsewhere is a fault, which names the stored value. Saving once more then
    replaces that value.
    """

    # Fields that only make sense together, such as an address and its key, count as one.
    linked: ClassVar[Sequence[Sequence[str]]] = ()

    def __init__(self, data: Any = None, **options: Any) -> None:
        super().__init__(None if data is None else data.copy(), **options)
        stored = {name: _digest(self._stored(name)) for name in self.fields}
        self._edited: list[str] = []
        self._conflicts: list[str] = []
        seen_now = " ".join(f"{name}:{digest}" for name, digest in stored.items())
        if self.is_bound:
            self._merge(stored)
            self.data[SEEN] = seen_now  # type: ignore[index]
        # A restored draft is as stale as the page that it was typed on.
        widget = forms.HiddenInput({"data-draft": True})
        self.fields[SEEN] = forms.CharField(widget=widget, initial=seen_now)

    def edits(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self._edited if name in self.cleaned_data}

    def clean(self) -> None:
        del self.cleaned_data[SEEN]
        for name in self._conflicts:
            self.add_error(
                name,
                f"While this page was open, someone changed this to {self._shown(name)}. "
                "Save again to use yours instead.",
            )

    def _merge(self, stored: dict[str, str]) -> None:
        seen = stored | dict(pair.partition(":")[::2] for pair in self.data.get(SEEN, "").split())
        sent = {name: _digest(self[name].data) for name in stored}
        alone = [[name] for name in stored if not any(name in names for names in self.linked)]
        for names in [*self.linked, *alone]:
            if all(sent[name] == seen[name] for name in names):
                for name in names:
                    self.data[name] = self._stored(name)  # type: ignore[index]
            else:
                self._edited += names
                self._conflicts += [n for n in names if stored[n] not in (seen[n], sent[n])]

    def _stored(self, name: str) -> Any:
        value = self.fields[name].prepare_value(self[name].initial)
        return "" if value is None else value

    def _shown(self, name: str) -> str:
        value = self[name].initial
        if isinstance(value, bool):
            return "on" if value else "off"
        return "nothing" if value in (None, "") else f"“{value}”"


def _digest(value: Any) -> str:
    # Browsers rewrite line breaks.
    text = "" if value is None else str(value).replace("\r\n", "\n").replace("\r", "\n").strip()
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
