"""Install the committed tree, as a wheel and from git, with no extras, and run the demo.

This needs a package index, so CI runs it and `make test` does not.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def check(work: Path) -> None:
    def run(*command):
        subprocess.run([str(part) for part in command], cwd=work, check=True)

    run(sys.executable, "-m", "venv", "env")
    run("git", "clone", "--quiet", ROOT, "clone")
    python = work / "env/bin/python"
    pip = [python, "-m", "pip", "--quiet"]
    run(*pip, "wheel", "--no-deps", "./clone")
    for name, source in [("wheel", next(work.glob("*.whl"))), ("git", f"git+{ROOT.as_uri()}")]:
        run(*pip, "install", source)
        run(work / "env/bin/autograd-mini", "demo", "--out", name)
        assert (work / name / "report.html").is_file()
        (packages,) = work.glob("env/lib/*/site-packages")
        assert (packages / "autograd_mini/py.typed").is_file()
        assert not (packages / "models").exists() and not (packages / "llvmlite").exists()
        run(*pip, "uninstall", "--yes", "autograd-mini")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder))
