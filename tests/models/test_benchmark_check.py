"""The benchmark's check accepts Weft's results, and rejects them once any heavy kernel is skipped."""

import json
import subprocess

from weft_cli import ROOT

from .case import CACHE


def test_zeroing_any_heavy_kernel_trips_the_check(tmp_path):
    workloads = ["tiny_bert-f32-b2", "tiny_resnet-f16-b2"]
    report = tmp_path / "results.json"
    options = ["--runners", "weft-node,weft-native", "--sabotage", "--seconds", "0", "--json", report]
    done = subprocess.run(
        [ROOT / "bench/run", *workloads, *options, "--work", CACHE / "bench"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads(report.read_text())["results"]
    assert [result["status"] for result in results] == ["ok"] * 4
    bert, resnet = (result["sabotage"] for result in results if result["runner"] == "weft-node")
    assert len(bert) >= 10 and len(resnet) >= 12
    assert all(trial["noticed"] for trial in bert + resnet)
