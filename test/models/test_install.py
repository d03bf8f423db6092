"""The package works where it is installed, away from this checkout."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_demo_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    source = tmp_path / "source"
    shutil.copytree(ROOT / "ge_mlir", source / "ge_mlir", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *arguments)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", source)

    venv.create(tmp_path / "env", with_pip=True)
    for requirement in (next((tmp_path / "dist").glob("*.whl")), f"git+{source.as_uri()}"):
        run("env/bin/pip", "install", "--no-compile", requirement)
        assert b"of 360 held-out digits" in run("env/bin/ge-run", "--demo")
        run("env/bin/pip", "uninstall", "-y", "ge-mlir")
