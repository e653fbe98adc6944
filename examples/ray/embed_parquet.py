"""Adds MiniLM's embedding of the column "text" to a folder of Parquet files, on all of a Ray cluster's GPUs.

usage: python embed_parquet.py SOURCE DESTINATION [--actors N] [--gpus-each N]
Needs weft-onnx[ray], tokenizers and huggingface_hub on every node, and folders that all of them reach.
"""

import argparse
from typing import Any

import numpy as np
import ray
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer
from weft.ray import Batch, Predictor

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


class Embedder(Predictor):
    def __init__(self) -> None:
        super().__init__(f"hf:{REPOSITORY}/onnx/model.onnx")
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.tokenizer.enable_truncation(256)
        self.tokenizer.enable_padding()

    def __call__(self, batch: Batch) -> dict[str, NDArray[Any]]:
        rows = self.tokenizer.encode_batch(list(batch["text"]))
        feeds = {name: np.array([getattr(row, field) for row in rows], np.int64) for name, field in FIELDS.items()}
        states = super().__call__(feeds)["last_hidden_state"]
        sums = (states * feeds["attention_mask"][..., None].astype(np.float32)).sum(1)
        return {**batch, "embedding": sums / np.linalg.norm(sums, axis=1, keepdims=True)}


def embed(source: str, destination: str, actors: int, gpus_each: float, batch_size: int = 64) -> None:
    pool = ray.data.ActorPoolStrategy(size=actors)
    rows = ray.data.read_parquet(source)
    rows.map_batches(Embedder, compute=pool, num_gpus=gpus_each, batch_size=batch_size).write_parquet(destination)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("destination")
    parser.add_argument("--actors", type=int, default=1)
    parser.add_argument("--gpus-each", type=float, default=1)
    embed(**vars(parser.parse_args()))
