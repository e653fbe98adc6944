"""The Ray example on two local nodes, with an actor that dies halfway."""

import os
import runpy
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import ray
from ray.cluster_utils import Cluster

example = runpy.run_path(str(Path(__file__).parents[3] / "examples/ray/embed_parquet.py"))
here = Path.cwd()
texts = [f"Thread {i} of the warp." for i in range(8)]
(here / "source").mkdir()
for i in range(0, len(texts), 2):
    pq.write_table(pa.table({"text": texts[i : i + 2]}), here / f"source/{i}.parquet")


class Mortal(example["Embedder"]):
    def __call__(self, batch):
        if texts[4] in batch["text"] and not (here / "died").exists():
            (here / "died").touch()
            os._exit(1)
        return super().__call__(batch)


expected = example["Embedder"]()({"text": np.array(texts)})["embedding"]
node = {"num_cpus": 2, "num_gpus": 1, "object_store_memory": 2**27}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)
ray.init(address=cluster.address)
example["embed"].__globals__["Embedder"] = Mortal
example["embed"](str(here / "source"), str(here / "result"), actors=2, gpus_each=1, batch_size=2)
ray.shutdown()
cluster.shutdown()

result = pq.read_table(here / "result").sort_by("text").to_pydict()
assert (here / "died").exists() and result["text"] == texts
np.testing.assert_allclose(result["embedding"], expected, atol=1e-5)
