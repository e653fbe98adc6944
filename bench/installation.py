"""Finds the programs under test: in this checkout, or in the archives that `pack` made, which mirror its layout."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Installation:
    root: Path
    node: str = "node"
    node_environment: dict[str, str] = field(default_factory=dict)
    native_environment: dict[str, str] = field(default_factory=dict)
    chromium: str = "chromium"

    def command(self, runner: str, script: str, request: dict[str, Any]) -> list[str]:
        """Runs one of the timing scripts on the runner's package, in Node or in Chromium."""
        here = Path(__file__).resolve().parent
        packages = {
            "ort": self.ort,
            "ort-chromium": self.root / "node_modules/weft-ort-web/dist/ort.webgpu.min.mjs",
            "weft-chromium": self.root / "js/dist/web.mjs",
        }
        request = request | {"package": packages.get(runner, self.weft_package), "chromium": self.chromium}
        launcher = [str(here / "chromium.mjs")] if runner.endswith("chromium") else []
        return [self.node, *launcher, str(here / script), json.dumps(request, default=str)]

    @property
    def ort(self) -> Path:
        return self.root / "bench/node_modules/onnxruntime-node"

    @property
    def ort_webgpu(self) -> Path:
        return self.root / "build/bench/ort-webgpu"

    @property
    def weft_python(self) -> Path:
        return self.root / "build/bench/weft-python"

    @property
    def weft_package(self) -> Path:
        return self.root / "js/dist/index.cjs"

    @property
    def weft_node_cli(self) -> Path:
        return self.root / "js/dist/cli.js"

    @property
    def weft_native_cli(self) -> Path:
        return self.root / "build/native/weft"

    @property
    def python_packages(self) -> Path:
        return self.root / "build/bench/python"


def build_checkout(runners: list[str], needs_exporters: bool = False) -> Installation:
    parts = [*runners, *["exporters"] * needs_exporters]
    subprocess.run([CHECKOUT / "bench/install", *parts], check=True)
    return Installation(CHECKOUT)


def unpack(pack: Path, work: Path) -> Installation:
    root = work / "unpacked"
    archives = sorted(pack.glob("*.tar.xz"))
    if not archives:
        raise ValueError(f"{pack} holds no archives: make them with bench/pack")
    root.mkdir(parents=True, exist_ok=True)
    stamp, contents = root / "stamp", str([(archive.resolve(), archive.stat().st_mtime_ns) for archive in archives])
    if not stamp.exists() or stamp.read_text() != contents:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda archive: subprocess.run(["tar", "-xf", archive, "-C", root], check=True), archives))
        stamp.write_text(contents)

    def libraries(*folders: str) -> dict[str, str]:
        paths = [*(str(root / folder) for folder in folders), os.environ.get("LD_LIBRARY_PATH", "")]
        return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths))}

    os.environ.setdefault("XDG_RUNTIME_DIR", str(work))
    node = shutil.which("node", path=root / "bin") or "node"
    return Installation(
        root, node, libraries("lib/vulkan"), libraries("lib/vulkan", "lib/weft"), str(root / "chromium/run")
    )
