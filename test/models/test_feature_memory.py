import pytest

import ge_mlir as ge
from benchmarks import zoo
from benchmarks.runtime import feature_memory


@pytest.mark.parametrize(
    ("path", "inputs", "limit"),
    [(zoo.resnet50, zoo.images(1), 7_600_000), (zoo.minilm, zoo.tokens(1, 128), 1_500_000)],
    ids=["resnet50", "minilm"],
)
def test_feature_memory_is_near_the_peak_of_live_bytes(path, inputs, limit):
    model = ge.compile(path(), input_shape={name: x.shape for name, x in inputs.items()})
    planned, live = feature_memory(model)
    assert model.summary.stream_num == 1
    assert live <= planned <= min(1.05 * live, limit)
