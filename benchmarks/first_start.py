"""Starts `ringside serve` from an empty folder, again and again, and checks both queues.

    python -m benchmarks.first_start [--starts 20] [--busy CORES] [--broker locked|damaged]

It exits with 1 unless every start ends with a job run on each queue, and no role restarted.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests.site import Site
from tests.support import wait_for

LOCK_SECONDS = 60
PATIENCE_SECONDS = 180


def working_queues(site: Site) -> int:
    with closing(sqlite3.connect(site.home / "ringside.sqlite3", timeout=30)) as database:
        return int(database.execute("SELECT count(*) FROM operations_heartbeat").fetchone()[0])


def spoil_broker(path: Path, how: str, stack: ExitStack) -> None:
    path.parent.mkdir()
    if how == "damaged":
        path.write_bytes(os.urandom(2**16))
        return
    holder = stack.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
    holder.execute("BEGIN EXCLUSIVE")
    release = threading.Timer(LOCK_SECONDS, holder.rollback)
    release.start()
    stack.callback(release.cancel)


def first_start(broker: str) -> bool:
    with ExitStack() as stack:
        site = Site(stack.enter_context(tempfile.TemporaryDirectory()), from_scratch=True)
        if broker != "none":
            spoil_broker(site.home / "broker.sqlite3", broker, stack)
        started = time.monotonic()
        stack.callback(site.stop)
        try:
            site.start()
            wait_for(lambda: working_queues(site) == 2, "both queues", PATIENCE_SECONDS)
        except AssertionError as error:
            print(f"failed: {error}\n{site.log()[-2000:]}", flush=True)
            return False
        log = site.log()
        print(f"working after {time.monotonic() - started:.0f} s, {len(log)} B of log", flush=True)
        return "restarting" not in log and "Traceback" not in log


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--starts", type=int, default=20)
    parser.add_argument("--busy", type=int, default=os.cpu_count(), help="cores to keep busy")
    parser.add_argument("--broker", choices=("none", "locked", "damaged"), default="none")
    options = parser.parse_args()
    with ExitStack() as stack:
        for _ in range(options.busy):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
            stack.callback(spinner.kill)
        sound = sum(first_start(options.broker) for _ in range(options.starts))
    print(f"{sound} of {options.starts} starts ended with working queues.")
    return int(sound < options.starts)


if __name__ == "__main__":
    sys.exit(main())
