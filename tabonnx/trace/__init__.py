"""Users' pandas and NumPy code, converted by running it on stand-ins that hold no values."""

from tabonnx.trace.entry import find_traced, trace
