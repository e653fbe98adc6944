"""Drives ./weft as a user would."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
HOSTS = ("native", "node")
# For long tests of what the hosts share. They run in Node only with `-m slow`.
mostly_native = pytest.mark.parametrize("weft", ["native", pytest.param("node", marks=pytest.mark.slow)], indirect=True)


@dataclass(frozen=True)
class Weft:
    host: str

    def call(self, *arguments, timeout=600):
        command = [ROOT / "weft", *arguments, "--host", self.host]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=timeout)

    def output_of(self, *arguments, timeout=600):
        done = self.call(*arguments, timeout=timeout)
        assert done.returncode == 0, f"weft {arguments[0]} gave status {done.returncode}:\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def run(self, model, feeds, timeout=600):
        """Gives the outputs by file name."""
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "outputs")
            self.output_of("run", model, *input_options(feeds, folder), "--output-dir", outputs, timeout=timeout)
            return {path.stem: np.load(path) for path in outputs.glob("*.npy")}

    def profile(self, model, feeds, *options):
        with tempfile.TemporaryDirectory() as folder:
            options += (*input_options(feeds, folder), "--profile", "--json", "--seconds", "0")
            return json.loads(self.output_of("bench", model, *options))

    def check(self, case):
        """Gives the report on one case, which must pass."""
        (report,) = json.loads(self.output_of("check", case, "--json"))["cases"]
        return report


def assert_fails(done, code, *phrases):
    assert done.returncode == code, done.stderr
    message = done.stderr[done.stderr.index("weft: ") :]
    for phrase in phrases:
        assert phrase in message


def input_options(feeds, folder):
    for index, (name, array) in enumerate(feeds.items()):
        path = Path(folder, f"{index}.npy")
        np.save(path, array)
        yield from ("--input", f"{name}={path}")
