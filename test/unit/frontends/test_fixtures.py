"""Tiny models that the real frameworks wrote, with the outputs that they computed."""

import pytest
from support.recordings import FIXTURES, replay

RECORDINGS = sorted(file.parent for file in FIXTURES.glob("*/*/runs.json"))


@pytest.mark.parametrize("folder", RECORDINGS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_outputs_match_the_framework(folder):
    replay(folder, threads=1)
