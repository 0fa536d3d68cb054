import re
import shutil
import subprocess
import sys

from support import ROOT


def test_the_manuals_examples_run_in_order(monkeypatch, jev):
    monkeypatch.delenv("CRUX_JEV_POLICY")
    shutil.copytree(ROOT / "policies", "policies")
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```$", (ROOT / "docs/python.md").read_text(encoding="utf-8"))
    subprocess.run([sys.executable, "-I", "-c", "\n".join(blocks)], check=True)
    assert jev.received
