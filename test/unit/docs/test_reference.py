import subprocess
import sys

from support.manual import ROOT


def test_the_reference_is_current(tmp_path):
    # In a process of its own, which has none of the ops and passes that other tests register.
    subprocess.run([sys.executable, "-m", "docs.generate", tmp_path], cwd=ROOT, check=True)
    written, kept = (
        {page.name: page.read_bytes() for page in folder.iterdir()}
        for folder in (tmp_path, ROOT / "docs" / "reference")
    )
    assert written == kept, "run make docs"
