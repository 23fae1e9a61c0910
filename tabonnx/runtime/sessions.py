"""onnxruntime sessions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnxruntime as ort
from onnx import TensorProto, helper

from tabonnx.errors import DeviceError, ModelFileError
from tabonnx.runtime.devices import (
    CPU,
    Device,
    Provider,
    device_of,
    provider_names,
    providers_for,
    require_available,
    to_device,
)

_RUN_OPTIONS = ort.RunOptions()  # otherwise made anew in every call


class Session:
    """One thread by default: chunks are spread over the cores instead, which survives a fork."""

    def __init__(
        self,
        model: bytes,
        outputs: Sequence[str],
        providers: Sequence[Provider],
        threads: int = 1,
    ) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it is planned anew, and kept, for each size of batch
        try:
            session = ort.InferenceSession(model, options, providers, enable_fallback=0)
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelFileError(f"onnxruntime cannot load the model: {error}") from error
        # A provider whose libraries are missing is left out with no more than a log line.
        if absent := set(provider_names(providers)) - set(session.get_providers()):
            raise DeviceError(
                f"The device is not available: onnxruntime could not start {min(absent)}. "
                "Check that its driver and libraries are installed."
            )
        self.inputs = [port.name for port in session.get_inputs()]
        self.outputs = list(outputs)
        self.device = device_of(session)
        # Text, sequences and maps live on the host, and cannot be bound.
        types = {port.type for port in (*session.get_inputs(), *session.get_outputs())}
        bindable = all(t.startswith("tensor(") and t != "tensor(string)" for t in types)
        self.binds = bindable and self.device != "cpu"
        self._session = session

    def run(self, tensors: Mapping[str, Any]) -> list[Any]:
        try:
            if self.binds:
                return self._run_bound(tensors)
            feed = {name: tensors[name] for name in self.inputs}
            try:  # the public method checks names on every call, in time quadratic in their number
                return self._session._sess.run(self.outputs, feed, _RUN_OPTIONS)
            except (AttributeError, TypeError):  # a release has changed the private one
                return self._session.run(self.outputs, feed, _RUN_OPTIONS)
        except Exception as error:
            raise ModelFileError(f"onnxruntime failed to run the model: {error}") from error

    def _run_bound(self, tensors: Mapping[str, Any]) -> list[Any]:
        binding = self._session.io_binding()  # one for each call, so threads share none
        values = {name: to_device(tensors[name], self.device) for name in self.inputs}
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        kind, _, number = self.device.partition(":")
        for name in self.outputs:
            binding.bind_output(name, kind, int(number or 0))
        binding.synchronize_inputs()
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        return binding.copy_outputs_to_cpu()


def working_providers(device: Device) -> list[Provider]:
    """They are started now, so that a missing device fails the load and not a later batch."""
    providers = providers_for(device)
    if providers == [CPU]:
        return providers
    require_available(providers)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "probe", [x], [y])
    probe = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    try:
        Session(probe.SerializeToString(), ["y"], providers)
    except ModelFileError as error:
        raise DeviceError(f"The device is not available: {error.__cause__}") from error
    return providers
