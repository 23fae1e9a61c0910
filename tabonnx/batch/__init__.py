"""Scoring whole files and distributed frames."""

from tabonnx.batch.frames import score_frame
from tabonnx.batch.job import score_file
from tabonnx.batch.summary import Summary
