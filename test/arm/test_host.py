"""What depends on which ARM processor this is. `ARM_TARGET` names the target that it should get."""

import os
import re

import numpy as np
from support.graphs import assert_native_matches, normal

from ge_mlir.core.hardware.processor import host_processor
from ge_mlir.dialects.ascend import ops
from ge_mlir.tools import run


def test_the_processor_gets_its_target():
    assert host_processor().best_target.name == os.environ["ARM_TARGET"]


def test_products_use_only_its_instructions():
    def products(b, x, steps):
        return [
            b(ops.BatchMatMulV2, x, normal(67, 70)),
            b(ops.BatchMatMulV2, steps, random_bytes(67, 70), offset_x=5),
        ]

    def random_bytes(*shape):
        return np.random.default_rng(0).integers(-128, 128, shape, np.int8)

    assert_native_matches(products, normal(13, 67), random_bytes(13, 67))


def test_the_demo_classifies(capsys):
    assert run.main(["--demo"]) == 0
    assert int(re.search(r"right: (\d+) of 360", capsys.readouterr().out)[1]) > 345
