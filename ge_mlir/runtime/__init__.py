"""The emulated NPU, and the executor that runs the exe dialect on it."""
