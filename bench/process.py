"""Runs a program under test, and watches its memory."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from . import peaks


class RunFailed(Exception):
    pass


@dataclass
class Finished:
    stdout: str
    host_mib: int | None
    gpu_mib: int | None


class Paused:
    """A program that loads, prints "ready", and goes on once its input is closed. Others just run to their end."""

    def __init__(self, command: Sequence[object], environment: dict[str, str], timeout: float) -> None:
        self._stderr = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        try:
            self._child = subprocess.Popen(
                list(map(str, command)),
                env=os.environ | environment | {"ORT_DISABLE_TELEMETRY": "1", "WEFT_HAND_OVER": "never"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                text=True,
            )
        except OSError as cause:
            raise RunFailed(str(cause)) from cause
        self._timeout = timeout
        self._watchdog = threading.Timer(timeout, self._child.kill)
        self._watchdog.daemon = True
        self._watchdog.start()
        self._printed: list[str] = []
        peaks.watch(self._child.pid)

    def wait(self) -> None:
        assert self._child.stdout
        while (line := self._child.stdout.readline()) not in ("ready\n", ""):
            self._printed.append(line)

    def finish(self) -> Finished:
        child = self._child
        assert child.stdin
        assert child.stdout
        child.stdin.close()
        with child.stdout, self._stderr:
            stdout = "".join(self._printed) + child.stdout.read()
            child.wait()
            timed_out = self._watchdog.finished.is_set()
            self._watchdog.cancel()
            memory = peaks.take(child.pid)
            if child.returncode != 0:
                self._stderr.seek(0)
                ending = f"stopped after {self._timeout:g} s" if timed_out else f"exit status {child.returncode}"
                raise RunFailed(f"{ending}: {(self._stderr.read().strip() or stdout.strip())[-1500:]}")
        return Finished(stdout, memory.host_mib, memory.gpu_mib)


def cold(folder: str) -> dict[str, str]:
    """The environment of a first run on this machine: the drivers' shaders and Weft's tuning go to an empty folder."""
    return dict.fromkeys(("__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR", "WEFT_TUNING"), folder)


def run(command: Sequence[object], environment: dict[str, str], timeout: float) -> Finished:
    return Paused(command, environment, timeout).finish()
