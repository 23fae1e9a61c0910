"""The `tabonnx` command."""

from tabonnx.cli.app import app, main
