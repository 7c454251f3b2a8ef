"""Builds the side panel into labextension/dist, unless that was built from the same sources.

Hatch runs this for each sdist and wheel, and `make lab` runs it as a script.
"""

import hashlib
import shutil
import subprocess
from pathlib import Path

PANEL = Path(__file__).parent / "labextension"
STAMP = PANEL / "dist" / "sources.sha256"
INSTALLED = PANEL / "node_modules" / ".lock.sha256"


def digest(*patterns):
    files = sorted(path for each in patterns for path in PANEL.glob(each) if path.is_file())
    named = [(path.relative_to(PANEL).as_posix(), path.read_bytes()) for path in files]
    return hashlib.sha256(repr(named).encode()).hexdigest()


def holds(path, text):
    return path.exists() and path.read_text() == text


def npm(*arguments):
    if not (executable := shutil.which("npm")):
        raise SystemExit(
            "Building the arrayviz panel needs Node.js 20.19 or later, with npm: install it from "
            "nodejs.org or with `conda install -c conda-forge nodejs`, or install a built wheel."
        )
    subprocess.run([executable, *arguments], cwd=PANEL, check=True)


def install_tools():
    if not holds(INSTALLED, lock := digest("package-lock.json")):
        npm("ci", "--ignore-scripts", "--no-audit", "--no-fund")
        INSTALLED.write_text(lock)


def build():
    sources = digest("*.json", "src/**/*", "style/**/*", "schema/**/*")
    if not holds(STAMP, sources):
        install_tools()
        STAMP.unlink(missing_ok=True)
        shutil.rmtree(PANEL / "lib", ignore_errors=True)
        npm("run", "build")
        STAMP.write_text(sources)


def get_build_hook():
    from hatchling.builders.hooks.plugin.interface import BuildHookInterface

    class PanelHook(BuildHookInterface):
        def initialize(self, version, build_data):
            build()

    return PanelHook


if __name__ == "__main__":
    build()
