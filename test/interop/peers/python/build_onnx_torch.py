"""Exports small PyTorch models whose outputs have rows, tokens or finds."""

import torch
from torch import nn

torch.manual_seed(0)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix, self.tag = nn.Embedding(8, 6), nn.GRU(6, 6, batch_first=True), nn.Linear(6, 3)

    def forward(self, ids):
        states, last = self.mix(self.embed(ids))
        return self.tag(states), last


class Detector(nn.Module):
    def forward(self, x):
        return x[x > 2], x.amax(1)


def export(name, model, sample, inputs, outputs):
    axes = {**inputs, **outputs}
    torch.onnx.export(model.eval(), (sample,), f"{name}.onnx", input_names=[*inputs], output_names=[*outputs], dynamic_axes=axes, dynamo=False)


rows = {0: "rows"}
export("torch-mlp", nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)), torch.ones(1, 4), {"x": rows}, {"y": {0: "other name"}})
export("torch-tagger", Tagger(), torch.ones(1, 5, dtype=torch.long), {"ids": {0: "rows", 1: "tokens"}}, {"tags": {0: "rows", 1: "tokens"}, "state": {1: "rows"}})
export("torch-detector", Detector(), torch.ones(1, 4) * 3, {"x": rows}, {"finds": {0: "found"}, "best": rows})
