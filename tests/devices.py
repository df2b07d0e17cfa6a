"""PyTorch's devices as test parameters, which skip where they are absent."""

import shutil
from importlib.util import find_spec

import pytest


def _has_gpu():
    if not (find_spec("torch") and shutil.which("nvidia-smi")):  # spares the slow import
        return False
    import torch

    return torch.cuda.is_available()


needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
needs_gpu = pytest.mark.skipif(not _has_gpu(), reason="there is no CUDA GPU")
TORCH_DEVICES = [
    pytest.param("torch-cpu", marks=needs_torch),
    pytest.param("cuda", marks=needs_gpu),
]
