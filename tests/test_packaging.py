"""The main job, from a wheel that was built from the sdist and installed elsewhere."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.server import STEADY, Server

# Without `site`, the editable install is out of reach, and only its dependencies are on the path.
PALATE = (sys.executable, "-S", "-P", "-m", "palate")


def test_a_wheel_runs_the_main_job(tmp_path, monkeypatch):
    root = Path(__file__).parent.parent
    build = [sys.executable, "-m", "build", "--outdir", tmp_path, root]
    # The flag must follow setup.py's -O3, which would take minutes.
    (compiler := tmp_path / "cc").write_text('#!/bin/sh\nexec cc "$@" -O0\n')
    compiler.chmod(0o700)
    subprocess.run(build, check=True, cwd=tmp_path, env=os.environ | {"CC": str(compiler)})
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    libraries = [path for path in sys.path if path.endswith("-packages")]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path / "installed"), *libraries]))
    monkeypatch.chdir(tmp_path)
    rows = [f"u{user},{(user + step) % 100}" for user in range(600) for step in range(8)]
    Path("events.csv").write_text("\n".join(["user_id,item_id", *rows]))
    subprocess.run([*PALATE, "import", "--data", "data", "--events", "events.csv"], check=True)
    subprocess.run([*PALATE, "train", "--data", "data"], check=True)
    Path("data/palate.toml").write_text(f"[feeds.home]\n{STEADY}")
    with Server("data", command=[*PALATE, "serve"]) as server:
        assert server.feed("u3")[0] == "11"
        kernels = [m.path for m in server.child("worker").memory_maps() if "/_ext/" in m.path]
        assert (tmp_path / "installed" / "palate" / "console" / "web" / "index.html").exists()
        assert kernels and all(path.startswith(str(tmp_path)) for path in kernels)
