"""Runs one model server, apart from whoever asked for it: `supervisor.py FOLDER COMMAND...`.

It keeps the log short, records how the server ended, and takes the server's children down with
it. Only the standard library is imported, since one of these runs beside every model.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

LOG = "server.log"
PID = "server.pid"
EXIT_CODE = "exit-code"
MAX_LOG_BYTES = 2 << 20
CHECK_SECONDS = 1


def supervise(folder: Path, command: list[str]) -> int:
    # The server writes straight to the file, so it would outlive even this process.
    with (folder / LOG).open("ab", buffering=0) as log:
        try:
            server = subprocess.Popen(command, stdout=log, stderr=log)
        except OSError as error:
            log.write(f"{Path(command[0]).name} could not be run: {error.strerror}\n".encode())
            return 127
    _record(folder / PID, server.pid)
    while True:
        try:
            return server.wait(CHECK_SECONDS)
        except subprocess.TimeoutExpired:
            _trim(folder / LOG)


def _trim(log: Path) -> None:
    with suppress(OSError):  # A full disk or a deleted folder is no reason to stop a model.
        if log.stat().st_size > MAX_LOG_BYTES:
            with log.open("r+b") as file:
                file.seek(-MAX_LOG_BYTES // 4, os.SEEK_END)
                tail = file.read(MAX_LOG_BYTES // 4)
                file.seek(0)
                file.write(tail)
                file.truncate()


def _record(path: Path, number: int) -> None:
    with suppress(OSError):
        path.write_text(str(number))


def main() -> None:
    # The caller reaps the first process at once, so it is never left with a zombie.
    if os.fork():
        return
    # Stay until the server has gone, so that it is reaped.
    signal.signal(signal.SIGTERM, lambda *_: None)
    folder = Path(sys.argv[1])
    try:
        _record(folder / EXIT_CODE, supervise(folder, sys.argv[2:]))
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
