"""PyTorch on this machine's terms, and its weights as plain arrays."""

import numpy as np
import torch
from torch import nn

from stages.core import machine
from stages.core.errors import InputError
from stages.core.files import Arrays


def start_training(seed: int) -> torch.device:
    """Seed PyTorch, size its thread pool and return the device to train on."""
    torch.manual_seed(seed)
    torch.set_num_threads(machine.threads())
    try:
        return torch.zeros(1, device=machine.device()).device
    except AssertionError, RuntimeError:
        raise InputError(f"SHORTLIST_DEVICE: PyTorch finds no device '{machine.device()}' here; unset it") from None


def fast_type(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; elsewhere it is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float32
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32


def on_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Never as float64, which Apple's GPUs refuse and most others are slow at."""
    return torch.from_numpy(array.astype(np.float32) if array.dtype == np.float64 else array).to(device)


def weights_of(module: nn.Module) -> Arrays:
    return {f"weights.{name}": value.cpu().numpy().copy() for name, value in module.state_dict().items()}


def restore[M: nn.Module](module: M, arrays: Arrays) -> M:
    """The module with stored weights, in float64 so that a query's scores don't depend on its batch."""
    module.load_state_dict({name: torch.from_numpy(arrays[f"weights.{name}"]) for name in module.state_dict()})
    return module.double().eval()
