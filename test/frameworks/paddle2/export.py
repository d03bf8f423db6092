"""The models of `paddle`, exported by Paddle 2, which writes `.pdmodel` files."""

import runpy
import sys
import zlib  # noqa: F401, as it crashes if Paddle 2, which has a zlib of its own, is loaded first
from pathlib import Path

SCRIPTS = Path(__file__).parents[1] / "paddle"
sys.path.insert(0, str(SCRIPTS))
runpy.run_path(str(SCRIPTS / "export.py"), run_name="__main__")
