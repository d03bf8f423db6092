import copy

import pytest
import torch
from support.torch_checks import compiled
from torch import nn


def cnn():
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, stride=2), nn.SiLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        *(nn.Dropout(0.1), nn.Linear(16, 4)),
    )
    labels = torch.randint(4, (16,))
    return model, torch.randn(16, 3, 12, 12) + labels.view(-1, 1, 1, 1) / 2, labels


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(20, 16), nn.Linear(16, 20)
        layer = nn.TransformerEncoderLayer(16, 2, 32, 0.0, "gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(9))

    def forward(self, tokens):
        return self.head(self.encoder(self.embed(tokens), self.mask, is_causal=True)).mT


def transformer():
    tokens = torch.randint(20, (4, 10))
    return Transformer(), tokens[:, :-1], tokens[:, 1:]


def losses(model, x, labels, wrap):
    loss_of = wrap(lambda: nn.functional.cross_entropy(model(x), labels))
    optimiser, history = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9), []
    torch.manual_seed(1)
    for _ in range(50):
        optimiser.zero_grad()
        (loss := loss_of()).backward()
        optimiser.step()
        history.append(loss.item())
    return history


@pytest.mark.parametrize("task", [cnn, transformer])
def test_losses_follow_eager(task):
    model, x, labels = task()
    expected = losses(copy.deepcopy(model), x, labels, lambda function: function)
    assert expected[-1] < expected[0] / 2
    assert losses(model, x, labels, compiled) == pytest.approx(expected, rel=1e-3)
