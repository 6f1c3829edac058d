"""A script's memory, as PyTorch's tensors."""

from typing import Any

import torch


class TorchArrays:
    def __init__(self, device: str) -> None:
        self.device = device

    def upload(self, values: Any, type: str) -> Any:
        return torch.from_numpy(values).to(getattr(torch, type), copy=True).to(self.device)

    def view(self, memory: Any, shape: Any, strides: Any) -> Any:
        return memory.as_strided(shape, strides)

    def download(self, memory: Any) -> Any:
        return memory.cpu().double().numpy().copy()
