"""A driver that runs out of memory or loses the device, played by tests/faulty_driver."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from weft_cli import ROOT, Weft, assert_fails

from .files import save_data_set, text_model

GROWING = "g(float[1] x, int64[1] size) => (y) { wide = Expand(x, size)  y = Exp(wide) }"


@pytest.fixture(autouse=True)
def faulty_driver(tmp_path, monkeypatch):
    real = Path(os.environ["WEFT_LAVAPIPE"])
    manifest = json.loads(real.read_text())
    monkeypatch.setenv("FAULTY_DRIVER_WRAPS", str(real.parent / manifest["ICD"]["library_path"]))
    manifest["ICD"]["library_path"] = str(ROOT / "build/native/tests/libweft_faulty_driver.so")
    (tmp_path / "driver.json").write_text(json.dumps(manifest))
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "driver.json"))


def save_case(folder, size):
    save_data_set(folder, 0, [np.zeros(1, np.float32), np.array([size])], [np.ones(3, np.float32)])
    return text_model(folder / "model.onnx", GROWING)


def test_running_out_of_memory_leaves_the_device_to_other_sessions(weft, tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTY_DRIVER_MEMORY", "300000000")
    save_case(tmp_path / "cases/a_large", 100_000_000)
    save_case(tmp_path / "cases/b_small", 3)
    large, small = json.loads(weft.call("check", tmp_path / "cases", "--json").stdout)["cases"]
    assert re.search("out of memory|cannot allocate", large["error"])
    assert small["passed"]


@pytest.mark.parametrize("call", ["vkQueueSubmit", "vkWaitSemaphores"])
def test_a_lost_device_is_an_error_and_no_crash(tmp_path, monkeypatch, call):
    monkeypatch.setenv("FAULTY_DRIVER_LOSE_AT", call)
    monkeypatch.setenv("FAULTY_DRIVER_LOSE_AFTER", "3")
    model = text_model(tmp_path / "m.onnx", "g(float[1000, 1000] x) => (y) { y = Exp(x) }")
    assert_fails(Weft("native").call("bench", model), 3, "device was lost")
