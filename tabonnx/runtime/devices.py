"""Devices, and the onnxruntime providers that stand for them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnxruntime as ort

from tabonnx.errors import DeviceError

Provider = str | tuple[str, Mapping[str, Any]]
Device = str | Sequence[Provider]

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_IN_CUDA_MEMORY = (CUDA, "TensorrtExecutionProvider", "NvTensorRTRTXExecutionProvider")
_INSTALLING = "Run `pip uninstall onnxruntime onnxruntime-gpu`, and then `pip install {}`."

if not hasattr(ort, "InferenceSession"):
    raise ImportError(
        "onnxruntime's files are gone, as happens when one of its CPU and GPU builds is "
        f"uninstalled: they share a folder. {_INSTALLING.format('onnxruntime')} For CUDA, install "
        "onnxruntime-gpu instead."
    )


def providers_for(device: Device) -> list[Provider]:
    """The providers for "cpu", "cuda" or "cuda:1". A list of providers stands for itself."""
    if not isinstance(device, str):
        if not isinstance(device, Sequence) or not device or not all(map(_is_provider, device)):
            raise DeviceError(
                f"Unknown device {device!r}. A list holds providers' names or (name, options)."
            )
        return [p if isinstance(p, str) else (p[0], dict(p[1])) for p in device]
    if device == "cpu":
        return [CPU]
    if device.endswith("ExecutionProvider"):
        return [device]
    # TF32 would round float32 products to ten bits. The CPU takes the operators that CUDA lacks.
    return [(CUDA, {"device_id": _cuda_number(device), "use_tf32": 0}), CPU]


def device_of(subject: Any) -> str:
    """Where a model, an onnxruntime session or a list of providers keeps its tensors."""
    if isinstance(subject, ort.InferenceSession):
        options = subject.get_provider_options()
        subject = [(name, options.get(name, {})) for name in subject.get_providers()]
    first = providers_for(getattr(subject, "providers", subject))[0]
    name, options = (first, {}) if isinstance(first, str) else first
    return f"cuda:{int(options.get('device_id', 0))}" if name in _IN_CUDA_MEMORY else "cpu"


def to_device(array: Any, device: Device = "cpu") -> ort.OrtValue:
    """An array of numbers as an OrtValue. On the CPU it may share the array's memory."""
    array = np.asarray(array)
    if array.dtype.kind not in "fiub":
        raise DeviceError(f"Only numbers and bools can be put on a device, not {array.dtype}.")
    array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    require_available(providers_for(device))
    kind, _, number = device_of(device).partition(":")
    try:
        return ort.OrtValue.ortvalue_from_numpy(array, kind, int(number or 0))
    except Exception as error:  # onnxruntime's errors share no base class
        raise DeviceError(f"Cannot put an array on device {device!r}: {error}") from error


def provider_names(providers: Sequence[Provider]) -> list[str]:
    return [provider if isinstance(provider, str) else provider[0] for provider in providers]


def require_available(providers: Sequence[Provider]) -> None:
    """onnxruntime itself would only warn, and then run on the CPU."""
    available = ort.get_available_providers()
    for name in provider_names(providers):
        if name not in available:
            steps = _INSTALLING.format('"onnxruntime-gpu[cuda,cudnn]"')
            remedy = f" {steps}" if name in _IN_CUDA_MEMORY else ""
            raise DeviceError(
                f"The device is not available: this onnxruntime has no {name}, "
                f"only {', '.join(available)}.{remedy}"
            )
        if name in _IN_CUDA_MEMORY:
            _load_cuda_libraries()


@cache
def _load_cuda_libraries() -> None:
    """pip puts them where the provider does not look."""
    ort.preload_dlls()


def _is_provider(entry: Any) -> bool:
    if isinstance(entry, tuple | list):
        return len(entry) == 2 and isinstance(entry[0], str) and isinstance(entry[1], Mapping)
    return isinstance(entry, str)


def _cuda_number(device: str) -> int:
    if not (match := re.fullmatch(r"cuda(?::([0-9]+))?", device)):
        raise DeviceError(
            f"Unknown device {device!r}. Use 'cpu', 'cuda', 'cuda:1' or a list of providers."
        )
    return int(match[1] or 0)
