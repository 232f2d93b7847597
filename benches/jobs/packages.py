"""Downloads packages with the machine's own pip and npm, and serves them again on loopback."""

import base64
import hashlib
import json
import os
import re
import shutil
import sys
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rig import HOST, INDEX, Rig
from timing import Command

TARGET = Path(__file__).resolve().parents[2] / "target"
# Where skillhost looks for interpreters and programs.
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
PYTHON = shutil.which("python3", path=SYSTEM_PATH) or "python3"
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
NODE_INDEX = "npm"
NODE_INDEX_SETTING = f'node_index = "https://{HOST}/{NODE_INDEX}/"\n'


def cache_folder(kind: str, packages: Sequence[str]) -> Path:
    key = hashlib.sha256(repr((os.path.realpath(PYTHON), sorted(packages))).encode()).hexdigest()[:12]
    folder = TARGET / "jobs" / kind / key
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run_once(step: str, folder: Path, *words: str | Path) -> None:
    """Runs a command in a cache folder, unless it has succeeded there before."""
    marker = folder / f".{step}"
    if not marker.exists():
        Command(words, os.environ, folder)()
        marker.touch()


def wheels(packages: Sequence[str]) -> Path:
    folder = cache_folder("wheels", packages)
    if packages:
        run_once("downloaded", folder, *PIP, "--python", PYTHON, "download", "--only-binary=:all:", *packages)
    return folder


def virtual_environment(packages: Sequence[str]) -> Path:
    folder = cache_folder("venv", packages)
    run_once("created", folder, PYTHON, "-m", "venv", "--without-pip", folder)
    if packages:
        install: list[str | Path] = ["install", "--no-index", "--find-links", wheels(packages), *packages]
        run_once("installed", folder, *PIP, "--python", folder, *install)
    return folder


def node_modules(packages: Sequence[str]) -> Path:
    folder = cache_folder("node", packages)
    if packages:
        run_once("installed", folder, "npm", "install", "--prefix", ".", "--ignore-scripts", "--no-audit", *packages)
    return folder / "node_modules"


def tarballs(packages: Sequence[str]) -> Iterator[Path]:
    """Those of the packages and of all that they need."""
    if not packages:
        return
    modules = node_modules(packages)
    installed = json.loads((modules / ".package-lock.json").read_text())["packages"]
    manifests = [json.loads((modules.parent / path / "package.json").read_text()) for path in installed]
    versions = {f"{manifest['name']}@{manifest['version']}" for manifest in manifests}
    run_once("packed", modules.parent, "npm", "pack", "--ignore-scripts", *versions)
    yield from modules.parent.glob("*.tgz")


def manifest_of(tarball: Path) -> Any:
    with tarfile.open(tarball) as archive:
        # The top folder is not always named `package`.
        member = next(member for member in archive if re.fullmatch(r"[^/]+/package\.json", member.name))
        file = archive.extractfile(member)
        assert file
        return json.load(file)


def serve_file(file: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / file.name).exists():
        (folder / file.name).symlink_to(file)


def publish_tarball(rig: Rig, tarball: Path) -> None:
    serve_file(tarball, rig.served / NODE_INDEX / "-")
    manifest = manifest_of(tarball)
    manifest["dist"] = {
        "tarball": f"https://{HOST}/{NODE_INDEX}/-/{tarball.name}",
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode(),
    }
    page = rig.served / NODE_INDEX / manifest["name"]
    page.parent.mkdir(exist_ok=True)
    versions = json.loads(page.read_text())["versions"] if page.exists() else {}
    versions[manifest["version"]] = manifest
    latest = max(versions, key=lambda version: [int(number) for number in re.findall(r"\d+", version)])
    page.write_text(json.dumps({"name": manifest["name"], "dist-tags": {"latest": latest}, "versions": versions}))


def publish(rig: Rig, python: Sequence[str], node: Sequence[str]) -> None:
    for wheel in wheels(python).glob("*.whl"):
        project = re.sub(r"[_.]+", "-", wheel.name.partition("-")[0]).lower()
        serve_file(wheel, rig.served / INDEX / project)
    for tarball in tarballs(node):
        publish_tarball(rig, tarball)


def index_settings(rig: Rig) -> str:
    return (
        f'[exec]\npython_index = "https://{HOST}/{INDEX}/"\n{NODE_INDEX_SETTING}\n'
        f'[[network.route]]\nhost = "{HOST}"\nconnect = "127.0.0.1:{rig.port}"\nca = "{rig.certificate}"\n'
    )
