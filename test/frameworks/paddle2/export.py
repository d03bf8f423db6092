"""The models of `paddle`, exported by Paddle 2, which writes `.pdmodel` files."""

import runpy
from pathlib import Path

runpy.run_path(Path(__file__).parents[1] / "paddle" / "export.py", run_name="__main__")
