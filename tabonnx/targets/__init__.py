"""Finished graphs rewritten for restricted runtimes: `lower(proto, Target(...))`."""

from tabonnx.targets.narrowing import overflow_checks
from tabonnx.targets.target import Target, lower
