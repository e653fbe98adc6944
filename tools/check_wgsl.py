"""Finds WGSL that is valid, but that some WebGPU cannot compile: check_wgsl.py FOLDER

The folder holds handwritten parts of kernels, or whole shaders that a run with WEFT_SHADERS=FOLDER left there.
"""

import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Drivers inline every call, and the slower ones take seconds over this much.
MOST_TOKENS = 100_000

COMMENT = re.compile(r"//.*")
ALIAS = re.compile(r"\balias\s+(\w+)\s*=\s*(\w+)")
FUNCTION = re.compile(r"\bfn\s+(\w+)")
CALL = re.compile(r"\b(\w+)\s*\(")
TOKEN = re.compile(r"\w+")


def array_aliases(wgsl: str) -> set[str]:
    aliases = ALIAS.findall(wgsl)
    names = {"array"}
    for _ in aliases:
        names |= {name for name, target in aliases if target in names}
    return names - {"array"}


def inlined_size(wgsl: str) -> int:
    """The names and numbers in the entry point, once every call is inlined."""
    _, *parts = FUNCTION.split(wgsl)
    bodies = dict(zip(parts[::2], parts[1::2], strict=True))

    @functools.cache
    def size(name: str) -> int:
        body = bodies.get(name, "")
        return len(TOKEN.findall(body)) + sum(map(size, CALL.findall(body)))

    return size("main")


def faults_in(wgsl: str, aliases: set[str]) -> Iterator[str]:
    for name in sorted(aliases.intersection(CALL.findall(wgsl))):
        yield f"Safari miscompiles the constructor of the alias {name}; write array<...>(...)"
    if (size := inlined_size(wgsl)) > MOST_TOKENS:
        yield f"it has {size:,} tokens once its calls are inlined, and may have {MOST_TOKENS:,}; use a loop"


def faults_in_folder(folder: Path) -> Iterator[str]:
    texts = {path: COMMENT.sub("", path.read_text()) for path in sorted(folder.rglob("*.wgsl"))}
    if not texts:
        yield f"{folder}: there is no shader here"
    # A part may use another's aliases.
    shared_aliases = array_aliases("".join(text for text in texts.values() if "@compute" not in text))
    for path, text in texts.items():
        for fault in faults_in(text, array_aliases(text) if "@compute" in text else shared_aliases):
            yield f"{path}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults_in_folder(Path(sys.argv[1]))) or None)
