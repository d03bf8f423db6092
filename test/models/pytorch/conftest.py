import pytest
import torch


@pytest.fixture(autouse=True)
def fresh_torch():
    torch.compiler.reset()
    torch.manual_seed(0)
