"""Checks that each stage under src/ includes only itself and earlier stages."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

STAGES = [
    "base",
    "ir",
    "onnx",
    "ops",
    "passes",
    "kir",
    "wgsl",
    "kernels",
    "plan",
    "compiler",
    "runtime",
    "inspect",
    "assessor",
]
INCLUDE = re.compile(r'\s*#\s*include\s+"(([^/"]*)[^"]*)"')


def violations(source: Path) -> Iterator[str]:
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cpp")]):
        stage = path.relative_to(source).parts[0]
        if stage not in STAGES:
            yield f"{path}: not in any stage ({', '.join(STAGES)})"
            continue
        allowed = STAGES[: STAGES.index(stage) + 1]
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            match = INCLUDE.match(line)
            if match and match[2] not in allowed:
                yield f"{path}:{number}: {stage} may not include {match[1]}, only from {', '.join(allowed)}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
