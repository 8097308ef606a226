"""Install the committed tree, as a wheel and from git, with no extras, and run the demo; then
try the lowest typer that is allowed, and see that an Intel Mac finds wheels.

This needs a package index, so CI runs it and `make test` does not.
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
INTEL_MAC = {"sys_platform": "darwin", "platform_system": "Darwin", "platform_machine": "x86_64"}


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

    (typer,) = (line for line in PROJECT["dependencies"] if line.startswith("typer"))
    run(*pip, "install", "./clone", typer.replace(">=", "=="))
    for arguments in (["train", "--help"], ["evaluate", "wheel"], ["gradcheck", "table_mlp"]):
        run(work / "env/bin/autograd-mini", *arguments)

    # pip takes the newest release that is allowed, and builds it if that has no wheel.
    wanted = map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["fast"])
    lines = [
        f"{r.name}{r.specifier}" for r in wanted if not r.marker or r.marker.evaluate(INTEL_MAC)
    ]
    download = [*pip, "download", "--only-binary", ":all:", "--dest"]
    run(*download, "mac", "--platform", "macosx_13_0_x86_64", *lines)
    run(*download, "here", *(line for line in lines if line.startswith("llvmlite")))
    mac, here = (next(work.glob(f"{d}/llvmlite-*")).name.split("-")[1] for d in ("mac", "here"))
    assert mac == here, f"an Intel Mac would build llvmlite {here}; its wheels end at {mac}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder))
