"""The converters that come with tabonnx. They use its public API only."""
