"""Writes the tutorial's files, and runs its commands."""

import os
import re
import subprocess
import sys
from pathlib import Path

TEXT = (Path(__file__).parents[3] / "docs" / "tutorial.md").read_text()
FILES = dict(re.findall(r"```\w+\n(?:#|//) (\S+)\n(.*?)```", TEXT, re.DOTALL))
COMMANDS = re.findall(r"```console\n\$ (.*?)\n(.*?)```", TEXT, re.DOTALL)


def test_the_fusion_is_short():
    assert len(FILES["softplus.py"].splitlines()) < 30


def test_each_command_prints_what_the_page_shows(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert len(COMMANDS) == 2
    for command, shown in COMMANDS:
        done = subprocess.run(
            command.split(),
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == shown.startswith("error"), done.stdout + done.stderr
        for line in shown.splitlines():
            assert line.removesuffix("...") in done.stdout + done.stderr
