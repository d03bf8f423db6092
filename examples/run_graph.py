"""The blocking run mode, on the bundled digit classifier."""

from importlib.resources import files

import numpy as np

import ge_mlir as ge

demo = files("ge_mlir") / "demo"
digits = np.load(str(demo / "digits.npz"))

with ge.GeSession({"ge.exec.precision_mode_v2": "origin"}) as session:
    session.add_graph(1, ge.load(demo / "digits.onnx"))
    (scores,) = session.run_graph(1, [digits["pixels"][:, None] / 16])

right = np.asarray(scores).argmax(axis=1) == digits["labels"]
print(f"{right.sum()} of {right.size} digits are right")
