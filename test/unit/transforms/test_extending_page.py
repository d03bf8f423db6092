import re
from pathlib import Path

import numpy as np
from support.graphs import assert_close, normal

import ge_mlir as ge
from ge_mlir import es, extend


def test_the_examples_work_together():
    text = (Path(__file__).parents[3] / "docs" / "extending.md").read_text()
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {"ge": ge, "es": es, "extend": extend, "np": np})
    b, x = ge.GraphBuilder(), normal(3, 4)
    h = es.Squash(es.Swish(es.Relu(b.input("x", [3, 4]) * 2)))
    model = ge.compile(b.build({"y": es.SoftmaxV2(es.Median(h))}), check_passes=True)
    expected = es.SoftmaxV2(np.median(es.Squash(es.Swish(x.clip(0) * 2)), 0))
    assert_close(model.run([x])["y"], expected)
    assert model.summary.stream_num == 2
