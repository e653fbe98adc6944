"""The `weft` program that the package brings, and the functions that are its commands."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from ._errors import DeviceError, InvalidInputError, InvalidModelError, UnsupportedError, WeftError

type Location = str | os.PathLike[str]

LIBRARY = Path(__file__).with_name("lib")
_PROGRAM = LIBRARY / "weft"
_ERRORS: dict[int, type[WeftError]] = {1: UnsupportedError, 2: InvalidInputError, 3: DeviceError}


def main() -> NoReturn:
    os.execv(_PROGRAM, [str(_PROGRAM), *sys.argv[1:]])


def _json_of(command: str, *arguments: str) -> Any:
    done = subprocess.run([_PROGRAM, command, "--json", *arguments], capture_output=True, check=False)
    if not done.stdout:
        message = done.stderr.decode(errors="replace").rpartition("weft: ")[2].strip()
        raise _ERRORS.get(done.returncode, WeftError)(message)
    return json.loads(done.stdout)


def local_path(location: str) -> str:
    """Downloads a URL or hf:owner/name/path into the cache. Progress goes to standard error."""
    if not location.startswith(("hf:", "http://", "https://")):
        return location
    done = subprocess.run([_PROGRAM, "fetch", "--", location], stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        raise InvalidModelError(f"could not download {location!r}; standard error has the cause")
    return os.fsdecode(done.stdout.removesuffix(b"\n"))


def devices() -> list[dict[str, Any]]:
    """The adapters, best first, as `weft devices --json` lists them. Empty if there is none."""
    try:
        return list(_json_of("devices"))
    except DeviceError:
        return []


def assess(
    *models: Location,
    dims: Mapping[str, int] | None = None,
    hints: Mapping[str, int] | None = None,
    batch: int | None = None,
    tokens: int | None = None,
    context: int | None = None,
    image_size: int | None = None,
    memory_budget: int | None = None,
    profile: Location | None = None,
    adapter: str | None = None,
    seconds: float | None = None,
    plan_only: bool = False,
) -> dict[str, Any]:
    """Says whether, in how much memory and how fast a model will run, without its weights. Several are ranked."""
    values = {"batch": batch, "tokens": tokens, "context": context, "image-size": image_size, "seconds": seconds}
    settings = {**values, "memory-budget": memory_budget, "profile": profile, "device": adapter}
    flags = [f"--{name}={value}" for name, value in settings.items() if value is not None]
    flags += [f"--dim={name}={size}" for name, size in (dims or {}).items()]
    flags += [f"--hint={node}={value}" for node, value in (hints or {}).items()]
    flags += ["--plan-only"] * plan_only
    return dict(_json_of("assess", *flags, "--", *(os.fspath(model) for model in models)))
