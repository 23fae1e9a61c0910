"""Mutates the released model files, then loads and scores them.

`python tests/fuzz_files.py SECONDS` runs it in child processes under a memory cap, so that a
crash is reported with its seed.
"""

import collections
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import onnx
import pandas as pd

import tabonnx

RELEASED = Path(__file__).parent / "released"
ODD = [
    None,
    True,
    -1,
    0,
    3,
    2**40,
    1.5,
    "",
    "int64",
    "text",
    "ns",
    "frame",
    "list",
    [],
    {},
    [[]],
    ["x"],
]
MEMORY_CAP = 6 << 30


def flip_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(content))
        content[at : at + rng.choice([1, 1, 1, 0, 5])] = rng.randbytes(1)
    return bytes(content)


def change_metadata(content, rng):
    proto = onnx.load_from_string(content)
    root = parent = json.loads(proto.metadata_props[0].value)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not isinstance(parent[key], dict | list) or not parent[key] or rng.random() < 0.2:
            break
        parent = parent[key]
    if rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = rng.choice(ODD)
    proto.metadata_props[0].value = json.dumps(root)
    return proto.SerializeToString()


def change_graph(content, rng):
    proto = onnx.load_from_string(content)
    nodes = proto.graph.node
    trees = [node for node in nodes if node.op_type == "TreeEnsemble"]
    node, tensor = (
        rng.choice(trees if trees and rng.random() < 0.4 else nodes),
        rng.choice(proto.graph.initializer),
    )
    attribute = rng.choice(node.attribute) if node.attribute else None
    number = rng.choice([-2, -1, 0, 1, 2, 7, 1000, 2**31, 2**40])
    if attribute and attribute.ints:
        attribute.ints[rng.randrange(len(attribute.ints))] = number
    elif attribute and attribute.t.raw_data:
        attribute.t.raw_data = flip_bytes(attribute.t.raw_data, rng)
    elif attribute and rng.random() < 0.7:
        attribute.i = number
    elif tensor.raw_data and rng.random() < 0.4:
        tensor.raw_data = flip_bytes(tensor.raw_data, rng)
    elif rng.random() < 0.7:
        node.input[rng.randrange(len(node.input))] = rng.choice(nodes).output[0]
    else:
        node.op_type = rng.choice(nodes).op_type
    return proto.SerializeToString()


def fuzz(seeds, folder, announce=lambda seed: None):
    originals = [path.read_bytes() for path in sorted(RELEASED.glob("*/*.onnx"))]
    rows, path = pd.read_parquet(RELEASED / "rows.parquet"), Path(folder) / "mutated.onnx"
    outcomes = collections.Counter()
    for seed in seeds:
        announce(seed)
        rng = random.Random(seed)
        mutate = rng.choice([flip_bytes, change_metadata, change_graph])
        path.write_bytes(mutate(rng.choice(originals), rng))
        try:
            with warnings.catch_warnings(action="ignore"):
                model = tabonnx.load(path, engine=rng.choice(["onnxruntime", "numba"]))
                for method in model.methods:
                    model.call(method, rows)
                    model.call(method, rows[:1])
            outcomes["answered"] += 1
        except tabonnx.TabonnxError:
            outcomes["refused"] += 1
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            outcomes[f"seed {seed}: {error!r:.100} at {where.name}"] += 1
    return outcomes


def main(seconds, seed=0):
    totals, deadline = collections.Counter(), time.time() + seconds
    while time.time() < deadline:
        command = [sys.executable, "-X", "faulthandler", __file__, "child", str(seed)]
        child = subprocess.run(command, capture_output=True, text=True, errors="replace")
        *_, last = child.stdout.splitlines()
        if child.returncode:
            where = next((line for line in child.stderr.splitlines() if "File" in line), "")
            totals[f"seed {last}: exit status {child.returncode} {where.strip()}"] += 1
        else:
            totals.update(json.loads(last))
        seed = int(last) + 1 if child.returncode else seed + 1000
    print(f"{seed} files", *(f"{n:6} {outcome}" for outcome, n in totals.most_common()), sep="\n")


def child(first):
    import faulthandler

    def announce(seed):
        print(seed, flush=True)
        faulthandler.dump_traceback_later(60, exit=True)

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(fuzz(range(first, first + 1000), folder, announce)))


if __name__ == "__main__":
    child(int(sys.argv[2])) if sys.argv[1] == "child" else main(*map(int, sys.argv[1:]))
