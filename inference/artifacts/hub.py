"""Reads one repo of the Hugging Face hub, with one submitter's token and no other."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2
from huggingface_hub import (
    HfApi,
    errors,
    get_hf_file_metadata,
    get_session,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

from inference.artifacts.source import SourceFile
from inference.errors import PermanentError, RetryableError

TIMEOUT_SECONDS = 60
CHUNK_BYTES = 1 << 20
# The hub's CDN serves no more than 50 GB in one response.
RANGE_BYTES = 1 << 30


class HubRepo:
    def __init__(self, repo: str, revision: str, token: str | None) -> None:
        self.repo = repo
        self.revision = revision
        token = (token or "").strip()
        if not re.fullmatch(r"[!-~]*", token):
            raise PermanentError(
                "hf_auth_token holds characters that no token has; paste it again."
            )
        # With None, the library would send the token of whoever runs the site.
        self._token: str | bool = token or False

    def pin(self) -> list[str]:
        """Turns the revision into its commit, and returns the names of that commit's files."""
        with self._explained():
            info = HfApi(token=self._token).model_info(
                self.repo, revision=self.revision, timeout=TIMEOUT_SECONDS
            )
        self.revision = info.sha or self.revision
        return [sibling.rfilename for sibling in info.siblings or ()]

    def describe(self, name: str) -> SourceFile:
        """Also proves access: a gated repo lists its files to anyone, but refuses this."""
        with self._explained():
            found = get_hf_file_metadata(self._url(name), self._token, TIMEOUT_SECONDS)
        if found.size is None:
            raise RetryableError(f"The hub gave no size for {name}.")
        sha256 = found.etag if re.fullmatch(r"[0-9a-f]{64}", found.etag or "") else None
        return SourceFile(name=name, size=found.size, sha256=sha256)

    def stream(self, name: str, start: int, stop: int) -> Iterator[bytes]:
        """Unlike `hf_hub_download`, this can resume a file and read just its header."""
        for offset in range(start, stop, RANGE_BYTES):
            with self._explained():
                yield from self._stream_range(name, offset, min(offset + RANGE_BYTES, stop))

    def cached(self, file: SourceFile) -> Path | None:
        found = try_to_load_from_cache(self.repo, file.name, revision=self.revision)
        if isinstance(found, str) and Path(found).stat().st_size == file.size:
            return Path(found).resolve()
        return None

    def _stream_range(self, name: str, start: int, stop: int) -> Iterator[bytes]:
        headers = build_hf_headers(token=self._token)
        headers |= {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        url = self._url(name)
        with get_session().stream("GET", url, headers=headers, timeout=TIMEOUT_SECONDS) as reply:
            hf_raise_for_status(reply)
            position = start if reply.status_code == 206 else 0  # A mirror may ignore Range.
            for chunk in reply.iter_bytes(CHUNK_BYTES):
                yield chunk[max(start - position, 0) : stop - position]
                position += len(chunk)
                if position >= stop:
                    return
        raise RetryableError(f"The download of {name} ended early.")

    def _url(self, name: str) -> str:
        return hf_hub_url(self.repo, name, revision=self.revision)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except errors.HFValidationError:
            raise PermanentError(
                f"{self.repo!r} is not a repo name; write it as owner/model."
            ) from None
        except errors.HfHubHTTPError as error:
            raise self._explain(error) from None
        except (httpx2.HTTPError, ConnectionError, errors.FileMetadataError) as error:
            raise RetryableError(f"The hub could not be reached ({error}).") from None

    def _explain(self, error: errors.HfHubHTTPError) -> Exception:
        status = error.response.status_code
        if status >= 500 or status in (408, 429) or isinstance(error, errors.EgressLimitError):
            return RetryableError(f"The hub answered {status}.")
        if isinstance(error, errors.GatedRepoError):
            return PermanentError(
                f"{self.repo} is gated; accept its terms on the hub and submit an hf_auth_token"
                " that has access."
            )
        if isinstance(error, errors.RevisionNotFoundError):
            return PermanentError(
                f"{self.repo} has no revision {self.revision!r}; name a branch, tag or commit."
            )
        # To a caller with no token, the hub says 401 of an absent repo, to hide private ones.
        absent = status == 404 or (status == 401 and not self._token)
        if absent or isinstance(error, errors.RepositoryNotFoundError):
            return PermanentError(
                f"{self.repo} was not found on the hub; check its spelling, or submit an"
                " hf_auth_token if it is private."
            )
        if status == 401:
            return PermanentError("The hub rejected hf_auth_token; submit a valid token, or none.")
        return PermanentError(
            f"The hub refused access to {self.repo} ({status}); check its spelling and that"
            " hf_auth_token may read it."
        )
