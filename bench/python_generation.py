"""Does what generation.mjs does, as far as Python can: only `generate` keeps the cache on the GPU there."""

import json
import statistics
import sys
import time
from typing import Any

import weft

WARM_ROUNDS = 5


def time_round(session: weft.InferenceSession, prompt: list[int], steps: int) -> tuple[float, float]:
    """Gives the milliseconds of the prompt, and of a further token."""
    times = [time.perf_counter(), *(time.perf_counter() for _ in session.generate(prompt, max_new_tokens=steps + 1))]
    return (times[1] - times[0]) * 1000, (times[-1] - times[1]) * 1000 / steps


def tokens_to_check(session: weft.InferenceSession, tokens: list[int], prompt: int, steps: int) -> list[int]:
    """Those after the prompt, and after the steps that follow it one at a time."""
    generation, drawn = None, []
    for end in range(prompt, prompt + steps + 1):
        generation = session.generate(tokens[:end], max_new_tokens=1, after=generation)
        drawn += list(generation)
    return [drawn[0], drawn[-1]]


def main(request: dict[str, Any]) -> None:
    session = weft.InferenceSession(request["model"])
    tokens, steps, results = request["tokens"], request["steps"], []
    for prompt in request["prompts"]:
        rounds = [time_round(session, tokens[:prompt], 2 * steps) for _ in range(WARM_ROUNDS + request["rounds"])]
        prefill, token = map(statistics.median, zip(*rounds[WARM_ROUNDS:], strict=True))
        drawn = tokens_to_check(session, tokens, prompt, steps)
        results.append({"prompt": prompt, "prefill_ms": prefill, "generate_ms": token, "tokens": drawn})
    print(json.dumps(results))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
