"""Writes transformer.mlir. Only this step needs torch and torch-mlir."""

from pathlib import Path

import torch
from torch import nn
from torch_mlir import fx

BATCH, LENGTH, TOKENS, WIDTH, HEADS = 32, 8, 10, 32, 2


class Transformer(nn.Module):
    """One block, and the loss of its guesses."""

    def __init__(self):
        super().__init__()
        self.places = nn.Parameter(torch.zeros(LENGTH, WIDTH))
        self.embed = nn.Embedding(TOKENS, WIDTH)
        self.project = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.feed = nn.Sequential(nn.Linear(WIDTH, 64), nn.GELU(), nn.Linear(64, WIDTH))
        self.guess = nn.Linear(WIDTH, TOKENS)

    def forward(self, tokens, wanted):
        x = self.embed(tokens) + self.places
        heads = self.project(nn.functional.layer_norm(x, [WIDTH])).view(BATCH, LENGTH, 3, HEADS, -1)
        attended = nn.functional.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4))
        x = x + attended.transpose(1, 2).reshape(x.shape)
        x = x + self.feed(nn.functional.layer_norm(x, [WIDTH]))
        return nn.functional.cross_entropy(self.guess(x).view(-1, TOKENS), wanted.view(-1))


model = Transformer()
names, weights = zip(*model.state_dict().items(), strict=True)


class WeightsAsArguments(nn.Module):
    def forward(self, tokens, wanted, *weights):
        named = dict(zip(names, weights, strict=True))
        return torch.func.functional_call(model, named, (tokens, wanted))


tokens, wanted = (torch.zeros(BATCH, LENGTH, dtype=torch.int64) for _ in range(2))
exported = fx.export_and_import(
    WeightsAsArguments(), tokens, wanted, *weights, output_type="linalg-on-tensors"
)
Path(__file__).with_name("transformer.mlir").write_text(str(exported))
