"""Turns onnxruntime's telemetry off, unless the user has made their own choice."""

import os
import sys

if "ORT_DISABLE_TELEMETRY" not in os.environ:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if "onnxruntime" in sys.modules:  # it may have read the variable already
        sys.modules["onnxruntime"].disable_telemetry_events()
