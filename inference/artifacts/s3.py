"""Stores models in an S3 bucket. The endpoint and credentials come from the AWS_* variables."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from inference.artifacts.disk import files_in, remove_folder, require_space, sha256_of, writing_to
from inference.artifacts.resolve import check_name
from inference.artifacts.source import Progress, SourceFile, no_progress
from inference.artifacts.store import FolderStore, checked_key
from inference.errors import PermanentError, RetryableError, needs_production_extra

# Written last and deleted first: a model is stored only while this exists.
MANIFEST = "ringside-manifest.json"
FILES = TypeAdapter(list[SourceFile])
PART_BYTES = 16 << 20
SETUP_ERRORS = ("AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "NoSuchBucket")


class S3Store:
    def __init__(self, url: str, *, cache: Path) -> None:
        try:
            import boto3
            from botocore.config import Config
        except ImportError:
            raise needs_production_extra("boto3") from None
        parts = urlsplit(url)
        if parts.scheme != "s3" or not parts.netloc:
            raise ValueError("The artifact URL must have the form s3://bucket/prefix.")
        self._bucket = parts.netloc
        self._root = parts.path.strip("/")
        self._cache = FolderStore(cache)
        config = Config(connect_timeout=10, retries={"mode": "standard"})
        self._s3 = boto3.session.Session().client("s3", config=config)

    def has(self, key: str) -> bool:
        with _explained():
            return self._manifest(key) is not None

    def put(self, key: str, folder: Path, progress: Progress = no_progress) -> None:
        """Keeps no local copy: the servers may be on other machines."""
        with writing_to(self._cache.path(key)), _explained():
            if self._manifest(key) is None:
                self._upload(self._prefix(key), folder, progress)
            remove_folder(folder)

    def uri(self, key: str) -> str:
        return f"s3://{self._bucket}/{self._prefix(key)}"

    def local_folder(self, key: str, progress: Progress = no_progress) -> Path:
        with writing_to(self._cache.path(key)), _explained():
            if not self._cache.has(key):
                self._download(key, progress)
        return self._cache.path(key)

    def delete(self, key: str) -> None:
        prefix = self._prefix(key)
        with _explained():
            self._s3.delete_object(Bucket=self._bucket, Key=prefix + MANIFEST)
            for page in self._pages("list_objects_v2", prefix):
                self._delete_objects([item["Key"] for item in page.get("Contents", ())])
            # A killed worker leaves parts that are billed but not listed as objects.
            for page in self._pages("list_multipart_uploads", prefix):
                for upload in page.get("Uploads", ()):
                    self._s3.abort_multipart_upload(
                        Bucket=self._bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                    )

    def clear_cache(self, key: str) -> None:
        self._cache.delete(key)
        remove_folder(self._unfinished(key))

    def _prefix(self, key: str) -> str:
        """Ends in a slash, so that it cannot match a longer key."""
        return f"{self._root}/{checked_key(key)}/".lstrip("/")

    def _unfinished(self, key: str) -> Path:
        return self._cache.root / f".{checked_key(key)}.downloading"

    def _pages(self, listing: str, prefix: str) -> Iterator[dict[str, Any]]:
        return self._s3.get_paginator(listing).paginate(Bucket=self._bucket, Prefix=prefix)

    def _manifest(self, key: str) -> list[SourceFile] | None:
        try:
            found = self._s3.get_object(Bucket=self._bucket, Key=self._prefix(key) + MANIFEST)
            return FILES.validate_json(found["Body"].read())
        except (self._s3.exceptions.NoSuchKey, ValidationError):
            return None

    def _upload(self, prefix: str, folder: Path, progress: Progress) -> None:
        files = [
            SourceFile(
                name=path.relative_to(folder).as_posix(),
                size=path.stat().st_size,
                sha256=sha256_of(path),
            )
            for path in files_in(folder)
        ]
        if not files:
            raise RetryableError("The model's files vanished before they were stored.")
        transfers = [(str(folder / file.name), self._bucket, prefix + file.name) for file in files]
        self._transfer("upload", transfers, sum(file.size for file in files), progress)
        self._s3.put_object(Bucket=self._bucket, Key=prefix + MANIFEST, Body=FILES.dump_json(files))

    def _download(self, key: str, progress: Progress) -> None:
        files = self._manifest(key)
        if files is None:
            raise RetryableError("The model's files are not in the store.")
        folder, total = self._unfinished(key), sum(file.size for file in files)
        remove_folder(folder)
        require_space(self._cache.root, total)
        for file in files:
            check_name(file.name)
            (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
        prefix = self._prefix(key)
        transfers = [(self._bucket, prefix + file.name, str(folder / file.name)) for file in files]
        self._transfer("download", transfers, total, progress)
        for file in files:
            if sha256_of(folder / file.name) != file.sha256:
                raise RetryableError(f"{file.name} came back from S3 with the wrong checksum.")
        folder.rename(self._cache.path(key))

    def _transfer(
        self, direction: str, transfers: list[tuple[str, str, str]], total: int, progress: Progress
    ) -> None:
        """Calls `progress` on the caller's thread, where it may use the database or raise."""
        from boto3.s3.transfer import ProgressCallbackInvoker, TransferConfig
        from s3transfer.manager import TransferManager

        lengths: list[int] = []
        subscribers = [ProgressCallbackInvoker(lengths.append)]
        config = TransferConfig(multipart_threshold=PART_BYTES, multipart_chunksize=PART_BYTES)
        with TransferManager(self._s3, config) as manager:
            start = getattr(manager, direction)
            for future in [start(*transfer, subscribers=subscribers) for transfer in transfers]:
                while not future.done():
                    progress(sum(lengths), total)
                    time.sleep(0.1)
                future.result()
        progress(total, total)

    def _delete_objects(self, keys: list[str]) -> None:
        if not keys:
            return
        objects = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
        if errors := self._s3.delete_objects(Bucket=self._bucket, Delete=objects).get("Errors"):
            raise RetryableError(f"S3 kept {len(errors)} of the files ({errors[0].get('Code')}).")


@contextmanager
def _explained() -> Iterator[None]:
    """Submitters read these messages, so they name no endpoint or bucket."""
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
    from s3transfer.exceptions import RetriesExceededError

    try:
        yield
    except NoCredentialsError as error:
        raise PermanentError(
            "The arena has no S3 credentials; ask an operator to set them."
        ) from error
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        if code in SETUP_ERRORS:
            raise PermanentError(
                f"S3 answered {code}; ask an operator to check the bucket and its credentials."
            ) from error
        raise RetryableError(f"S3 answered {code}.") from error
    except (BotoCoreError, RetriesExceededError) as error:
        raise RetryableError(f"S3 could not be reached ({type(error).__name__}).") from error
