"""The adapters of a running server. Our engine and vLLM have the same routes for them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2

from inference.artifacts.source import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from inference.engines.output import failure_line, without_folders
from inference.errors import PermanentError, RetryableError

TIMEOUT_SECONDS = 10
LOAD_TIMEOUT_SECONDS = 300


class LoadInterrupted(RetryableError):
    """The server died or hung while it loaded an adapter, perhaps because of that adapter."""


@dataclass(frozen=True)
class AdapterClient:
    """Every call may be repeated."""

    base_url: str
    api_key: str = field(repr=False)
    # Where a server that cannot see this machine's files keeps those that it is sent.
    upload_folder: Path | None = None

    def loaded(self) -> set[str]:
        cards = _checked(self._request("GET", "models")).json()["data"]
        return {card["id"] for card in cards if card.get("parent")}

    def load(self, name: str, folder: Path) -> None:
        if name in self.loaded():
            return
        if self.upload_folder:
            self._upload(name, folder)
            folder = self.upload_folder / name
        body = {"lora_name": name, "lora_path": str(folder)}
        try:
            answer = self._request("POST", "load_lora_adapter", LOAD_TIMEOUT_SECONDS, json=body)
        except RetryableError:
            raise LoadInterrupted("The server stopped while it loaded the adapter.") from None
        if not answer.is_success:
            self._delete_upload(name)
            raise PermanentError(f"The engine refused the adapter: {_message(answer)}.")

    def unload(self, name: str) -> None:
        answer = self._request("POST", "unload_lora_adapter", json={"lora_name": name})
        if answer.status_code != 404:
            _checked(answer)
        self._delete_upload(name)

    def _upload(self, name: str, folder: Path) -> None:
        for file_name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS):
            with (folder / file_name).open("rb") as file:
                path = f"adapters/{name}/{file_name}"
                answer = self._request("PUT", path, LOAD_TIMEOUT_SECONDS, content=file)
            if answer.status_code == 404:
                raise PermanentError(
                    "The base's server was started without room for adapters; ask an operator to"
                    " restart it."
                )
            _checked(answer)

    def _delete_upload(self, name: str) -> None:
        if self.upload_folder:
            _checked(self._request("DELETE", f"adapters/{name}"))

    def _request(
        self, method: str, path: str, timeout_seconds: float = TIMEOUT_SECONDS, **body: Any
    ) -> httpx2.Response:
        try:
            return httpx2.request(
                method,
                f"{self.base_url}/{path}",
                headers={"Authorization": f"Bearer {self.api_key}"},
                timeout=timeout_seconds,
                trust_env=False,  # No proxy may see the key.
                **body,
            )
        except httpx2.HTTPError:
            raise RetryableError("The base's server could not be reached.") from None


def _checked(answer: httpx2.Response) -> httpx2.Response:
    if not answer.is_success:
        raise RetryableError(f"The base's server answered {answer.status_code}.")
    return answer


def _message(answer: httpx2.Response) -> str:
    try:
        return without_folders(failure_line(answer.json()["error"]["message"]))
    except (ValueError, LookupError, TypeError):
        return f"it answered {answer.status_code}"
