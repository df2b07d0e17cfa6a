"""The few operations that NumPy and PyTorch spell differently."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from boltztune._errors import InputError, import_extra

Array = Any  # a NumPy array or a PyTorch tensor


def sigmoid(x: np.ndarray) -> np.ndarray:
    """Return the logistic function, several times faster than ``scipy.special.expit``."""
    result = np.negative(x)
    # The bounds keep exp from overflowing and the result out of the slow denormal range.
    result.clip(-60, 60, out=result)
    np.exp(result, out=result)
    result += 1
    return np.reciprocal(result, out=result)


def softplus(x: Array) -> Array:
    """Return ``log(1 + exp(x))`` without overflow."""
    if not isinstance(x, np.ndarray):
        return x.logaddexp(x.new_zeros(()))
    result = np.abs(x)
    np.minimum(result, 60, out=result)
    np.negative(result, out=result)
    np.exp(result, out=result)
    result += 1
    np.log(result, out=result)
    result += np.maximum(x, 0)
    return result


def libraries_of(x: Array) -> tuple[Any, Any]:
    """Return NumPy and SciPy's special functions, or for a tensor their like in PyTorch."""
    if isinstance(x, np.ndarray):
        return np, special
    import torch

    return torch, torch.special


class NumpyBackend:
    """Arrays and a random stream in main memory."""

    on_host, has_graphs = True, False
    sigmoid = staticmethod(sigmoid)

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    @property
    def xp(self) -> Any:
        """The library, for the functions that both spell alike."""
        return np

    def put(self, array: np.ndarray) -> Array:
        return np.array(array, order="C")

    def get(self, array: Array) -> np.ndarray:
        return np.array(array)

    def as_float(self, array: Array) -> Array:
        return array.astype(np.float32)

    def uniform(self, shape: tuple[int, ...]) -> Array:
        return self.rng.random(shape, dtype=np.float32)

    def normal(self, shape: tuple[int, ...]) -> Array:
        return self.rng.standard_normal(shape, dtype=np.float32)

    def bernoulli(self, probabilities: Array) -> Array:
        return self.as_float(self.uniform(probabilities.shape) < probabilities)

    def softmax(self, logits: Array) -> Array:
        weights = np.exp(logits - logits.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def add_scaled(self, target: Array, factor: float, source: Array) -> None:
        target += factor * source

    def record(self, operations: Callable[[], None]) -> Any:
        """Return a graph whose ``replay`` performs these operations, with new random numbers."""
        raise NotImplementedError


HOST = NumpyBackend(0)  # for calls that draw nothing


class TorchBackend(NumpyBackend):
    """Tensors and a random stream that stay on one PyTorch device."""

    on_host = False

    def __init__(self, seed: int, device: str) -> None:
        self.generator = self.xp.Generator(device).manual_seed(seed)
        self.device, self.has_graphs = device, device.startswith("cuda")

    @property
    def xp(self) -> Any:
        import torch

        return torch

    def put(self, array: np.ndarray) -> Array:
        return self.xp.from_numpy(np.array(array, order="C")).to(self.device)

    def get(self, array: Array) -> np.ndarray:
        return np.array(array.cpu().numpy())

    def as_float(self, array: Array) -> Array:
        return array.float()

    def uniform(self, shape: tuple[int, ...]) -> Array:
        return self.xp.rand(shape, generator=self.generator, device=self.device)

    def normal(self, shape: tuple[int, ...]) -> Array:
        return self.xp.randn(shape, generator=self.generator, device=self.device)

    @staticmethod
    def sigmoid(x: Array) -> Array:
        return x.sigmoid()

    def softmax(self, logits: Array) -> Array:
        return logits.softmax(-1)

    def add_scaled(self, target: Array, factor: float | Array, source: Array) -> None:
        if self.xp.is_tensor(factor):
            target.addcmul_(source, factor)
        else:
            target.add_(source, alpha=factor)

    def record(self, operations: Callable[[], None]) -> Any:
        cuda = self.xp.cuda
        # Not by cuda.graph(), which would wait for the device and empty its allocator each time.
        with cuda.device(self.device), cuda.stream(cuda.Stream(self.device)):
            graph = cuda.CUDAGraph()
            graph.register_generator_state(self.generator)
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                operations()
            finally:
                graph.capture_end()
        return graph


def check_device_name(device: str) -> None:
    kind, colon, number = str(device).partition(":")
    if device not in ("cpu", "torch-cpu") and (
        kind != "cuda" or (colon and not number.isdecimal())
    ):
        raise InputError(f'device is {device!r}. Use "cpu", "cuda", "cuda:N" or "torch-cpu".')


def check_device(device: str) -> None:
    """Refuse a device that this machine cannot train on."""
    check_device_name(device)
    if device == "cpu":
        return
    kind, _, number = device.partition(":")
    torch = import_extra("torch", extra="gpu", purpose=f"Training on {device} (a GPU path)")
    if kind == "cuda" and int(number or 0) >= (count := torch.cuda.device_count()):
        raise InputError(
            f"device is {device!r}, but PyTorch finds {count or 'no'} CUDA GPU(s) on this machine. "
            'Use device="cpu" (--device cpu).'
        )


def open_backend(device: str, seed: int) -> NumpyBackend:
    """Return the backend for ``device``. "torch-cpu" runs the GPU's code on CPU tensors."""
    check_device(device)
    if device == "cpu":
        return NumpyBackend(seed)
    return TorchBackend(seed, device.removeprefix("torch-"))
