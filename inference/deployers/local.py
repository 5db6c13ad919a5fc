"""Model servers as processes on this machine, which outlive the process that starts them."""

import http.client
import re
import signal
import socket
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
from filelock import FileLock
from pydantic import BaseModel, ValidationError

from inference.artifacts.disk import remove_folder, writing_to
from inference.artifacts.store import Store
from inference.deployers import supervisor
from inference.deployers.base import Deployer, ServerStatus, State
from inference.deployers.processes import (
    end_processes,
    listens_on,
    marked_processes,
    resident_bytes,
    runs,
    start_supervised,
)
from inference.engines.base import ServerSpec
from inference.engines.choice import Engines
from inference.engines.output import failure_line, without_folders

HOST = "127.0.0.1"
RECORD = "server.json"
WAS_READY = "was-ready"
SILENT_SINCE = "silent-since"
LAST_LOG = ".last.log"
MAX_LAST_LOGS = 50
HEALTH_TIMEOUT_SECONDS = 5
NAME = re.compile(r"[a-z][a-z0-9-]*")


class Record(BaseModel):
    port: int
    health_path: str


class LocalDeployer(Deployer):
    def __init__(
        self,
        state_folder: Path,
        store: Store,
        engines: Engines,
        *,
        grace_seconds: float = 10,
        hang_seconds: float = 120,
    ) -> None:
        self._root = state_folder.resolve()
        self._store = store
        self._engines = engines
        self._grace_seconds = grace_seconds
        self._hang_seconds = hang_seconds

    def start(self, spec: ServerSpec) -> ServerStatus:
        folder = self._folder(spec.name)
        with writing_to(folder):
            old, status = _read_record(folder), self._observe(folder)
            if status.state in (State.STARTING, State.READY):
                return status
            model = self._store.local_folder(spec.artifact_key)
            self._remove(folder, keep_log=True)
            folder.mkdir(mode=0o700)
            with FileLock(self._root / ".ports"):
                record = Record(
                    port=self._free_port(old.port if old else 0),
                    health_path=self._engines[spec.engine].health_path,
                )
                (folder / RECORD).write_text(record.model_dump_json())
            self._spawn(spec, model, record.port)
            return self._observe(folder)

    def status(self, name: str) -> ServerStatus:
        folder = self._folder(name)
        status = self._observe(folder)
        if status.state != State.DEAD:
            return status
        with writing_to(folder):  # It may be halfway through starting or stopping.
            return self._observe(folder)

    def stop(self, name: str) -> None:
        folder = self._folder(name)
        has_failed = self._observe(folder).state != State.READY
        # Before anything is written, so that a full disk cannot keep a server alive.
        end_processes(str(folder), self._grace_seconds)
        with writing_to(folder):
            self._remove(folder, keep_log=has_failed)

    def running(self) -> list[str]:
        alive = {Path(mark) for mark in marked_processes() if Path(mark).parent == self._root}
        recorded = {path.parent for path in self._root.glob(f"*/{RECORD}")}
        return sorted(folder.name for folder in alive | recorded if NAME.fullmatch(folder.name))

    def log(self, name: str) -> str:
        return _read(self._folder(name) / supervisor.LOG)

    def _folder(self, name: str) -> Path:
        if not NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a server name")
        return self._root / name

    def _remove(self, folder: Path, *, keep_log: bool) -> None:
        end_processes(str(folder), self._grace_seconds)
        if keep_log:
            self._keep_log(folder)
        remove_folder(folder)

    def _keep_log(self, folder: Path) -> None:
        with suppress(OSError):  # There is no log, or no room to keep it.
            log = folder / supervisor.LOG
            log.chmod(0o600)  # It leaves a private folder.
            log.replace(self._root / f"{folder.name}{LAST_LOG}").touch()
            kept = sorted(self._root.glob(f"*{LAST_LOG}"), key=lambda path: path.stat().st_mtime)
            for old in kept[:-MAX_LAST_LOGS]:
                old.unlink()

    def _free_port(self, preferred: int) -> int:
        """A server binds only once it has loaded, so ports that others hold in reserve count."""
        records = [_read_record(path.parent) for path in self._root.glob(f"*/{RECORD}")]
        reserved = {record.port for record in records if record}
        with suppress(OSError):
            if (port := _bindable(preferred)) not in reserved:
                return port
        while (port := _bindable(0)) in reserved:
            pass
        return port

    def _spawn(self, spec: ServerSpec, model: Path, port: int) -> None:
        folder, engine = self._folder(spec.name), self._engines[spec.engine]
        launch = engine.launch(spec, model, host=HOST, port=port)
        environment = {
            "SPT_NOENV": "1",  # Or setproctitle, which vLLM uses, would overwrite the mark.
            engine.key_variable: spec.api_key,
        }
        start_supervised(folder, launch, spec.placement, environment)

    def _observe(self, folder: Path) -> ServerStatus:
        record, processes = _read_record(folder), marked_processes()[str(folder)]
        if record is None and not processes:
            return ServerStatus(State.MISSING)
        pid = int(_read(folder / supervisor.PID) or 0) or None
        # A supervisor is about to start its server, or to say how it ended. Stray children are not.
        alive = any(
            process.pid == pid or runs(process, supervisor.__file__) for process in processes
        )
        if record is None or not alive or (folder / supervisor.EXIT_CODE).exists():
            return ServerStatus(State.DEAD, reason=_cause_of_death(folder))
        state = self._state(folder, record, processes)
        return ServerStatus(
            state,
            base_url=f"http://{HOST}:{record.port}/v1",
            reason="The model server stopped answering." if state == State.DEAD else "",
            memory_bytes=resident_bytes(processes),
            pid=pid,
        )

    def _state(self, folder: Path, record: Record, processes: list[psutil.Process]) -> State:
        """A server that has been ready stays so through a busy spell, but not through a hang."""
        was_ready, silent_since = folder / WAS_READY, folder / SILENT_SINCE
        if listens_on(processes, record.port) and _is_healthy(record):
            with suppress(OSError):
                silent_since.unlink(missing_ok=True)
                was_ready.touch()
            return State.READY
        if not was_ready.exists():
            return State.STARTING
        with suppress(OSError):
            if not silent_since.exists():
                silent_since.touch()
            if time.time() - silent_since.stat().st_mtime >= self._hang_seconds:
                return State.DEAD
        return State.READY


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""


def _read_record(folder: Path) -> Record | None:
    try:
        return Record.model_validate_json(_read(folder / RECORD))
    except ValidationError:
        return None


def _bindable(port: int) -> int:
    with socket.create_server((HOST, port)) as probe:
        return probe.getsockname()[1]


def _is_healthy(record: Record) -> bool:
    connection = http.client.HTTPConnection(HOST, record.port, timeout=HEALTH_TIMEOUT_SECONDS)
    try:
        with closing(connection):
            connection.request("GET", record.health_path)
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


def _cause_of_death(folder: Path) -> str:
    code = _read(folder / supervisor.EXIT_CODE)
    if code in ("", str(-signal.SIGKILL)):
        return "The model server was killed, perhaps for lack of memory."
    if code == str(-signal.SIGTERM):
        return "The model server was told to stop."
    line = without_folders(failure_line(_read(folder / supervisor.LOG)))
    return f"The model server exited: {line}."
