"""A workspace with numpy, pandas and matplotlib, through its first import of them, beside uv."""

import hashlib
import os
import re
import shutil
import sys
import time
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from rig import INDEX, Client, Home, Rig
from timing import Contender, figure, medians, row, versus
from workspaces import home_with_a_skill

PACKAGES = ["numpy", "pandas", "matplotlib"]
IMPORT = f"import {', '.join(PACKAGES)}"
PYTHON = shutil.which("python3", path="/usr/local/bin:/usr/bin:/bin") or "python3"


def publish(rig: Rig, wheels: Path) -> None:
    """Serves the wheels as PyPI does: with their hashes and their metadata."""
    for wheel in wheels.glob("*.whl"):
        folder = rig.served / INDEX / re.sub(r"[_.]+", "-", wheel.name.partition("-")[0]).lower()
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(wheel, folder)
        with zipfile.ZipFile(wheel) as archive:
            name = next(name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            (folder / f"{wheel.name}.metadata").write_bytes(archive.read(name))
        link = f"{wheel.name}#sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}"
        with (folder / "index.html").open("a") as page:
            print(f'<a href="{link}" data-core-metadata="true">{wheel.name}</a>', file=page)


def disk_kib(folder: Path) -> float:
    """The space of all that is below `folder`, where a file with several links counts once."""
    entries = (os.lstat(Path(top, name)) for top, folders, files in os.walk(folder) for name in folders + files)
    return sum({entry.st_ino: entry.st_blocks for entry in entries}.values()) / 2


def with_uv(home: Home, uv: str) -> Callable[[], object]:
    """A new virtual environment, which uses the cache of `home`."""
    folder = home.rig.scratch() / "venv"
    home.environment["SSL_CERT_FILE"] = str(home.rig.certificate)
    index = f"https://localhost:{home.rig.port}/{INDEX}/"
    steps = [
        home.command(uv, "venv", "--quiet", "--python", PYTHON, folder),
        home.command(uv, "pip", "install", "--quiet", "--python", folder, "--index-url", index, *PACKAGES),
        home.command(folder / "bin/python", "-c", IMPORT),
    ]
    return lambda: [step() for step in steps]


def with_skillhost(client: Client, opened: list[str]) -> Callable[[], object]:
    def work() -> None:
        opened.append(client.call("workspace_open", skills=["idle"], python=PACKAGES)["workspace_id"])
        client.call("workspace_run", workspace_id=opened[-1], command=f"python -c '{IMPORT}'")

    return work


def new_home(rig: Rig, uv: str) -> Home:
    home = home_with_a_skill(rig)
    config = home.state / "config.toml"
    config.write_text(config.read_text().replace("[exec]\n", f'[exec]\nuv = "{uv}"\n'))
    return home


def first_workspace(rig: Rig, uv: str) -> None:
    with ExitStack() as servers:

        def ours() -> Callable[[], object]:
            servers.close()
            return with_skillhost(servers.enter_context(Client(new_home(rig, uv))), [])

        def theirs() -> Callable[[], object]:
            # The server would go on compiling during uv's turn.
            servers.close()
            return with_uv(Home(rig), uv)

        times = medians({"skillhost": ours, "uv, cold": theirs}, 5, flush=True)
    versus("The first workspace with numpy, pandas and matplotlib, through their import", times, 1.2)


def second_workspace(rig: Rig, uv: str) -> None:
    home = new_home(rig, uv)
    uvs_home = Home(rig)
    opened: list[str] = []
    with Client(home) as client:
        with_skillhost(client, opened)()
        started = time.perf_counter()
        while not any(home.state.glob("packages/environments/*/compiled")):
            if time.perf_counter() - started > 120:
                raise RuntimeError("the packages were not compiled")
            time.sleep(0.02)
        compiled_after = time.perf_counter() - started
        before = disk_kib(home.state)
        with_skillhost(client, opened)()
        added = disk_kib(home.state) - before

        def ours() -> Callable[[], object]:
            client.call("workspace_close", workspace_id=opened.pop())
            return with_skillhost(client, opened)

        contenders: dict[str, Contender] = {"skillhost": ours, "uv, warm": lambda: with_uv(uvs_home, uv)}
        times = medians(contenders, 7, flush=True)
    versus(f"A second one (bytecode was ready {compiled_after:.1f} s after the first's import)", times, 0.5)
    row("Its new disk", figure(added, "KiB"), "", "", f"1,024 KiB, {'met' if added < 1024 else 'missed'}")


def measure(rig: Rig, wheels: Path | None) -> None:
    uv = shutil.which("uv")
    if not wheels or not uv:
        print("The part `packages` needs --wheels, and uv on the PATH.", file=sys.stderr)
        return
    publish(rig, wheels)
    first_workspace(rig, uv)
    second_workspace(rig, uv)
