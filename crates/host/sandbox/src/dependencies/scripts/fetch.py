"""Resolves Python packages with uv or pip, and installs each that the store lacks into a folder of its own.

The folders have random names, so a wheel that tricks an installer into writing outside its own cannot find another's.
The result goes to resolved.json, and each line of output is shown as progress.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

INDEX = os.environ.pop("INDEX_URL")
UV_OPTIONS = ["--quiet", "--no-config", "--no-python-downloads", "--only-binary", ":all:", "--python", sys.executable]
PIP_OPTIONS = ["--quiet", "--isolated", "--no-cache-dir", "--no-input", "--disable-pip-version-check"]


def random_name() -> str:
    return os.urandom(12).hex()


def key_of(name: str, version: str) -> str:
    return f"{re.sub(r'[-_.]+', '-', name).lower()}=={version}"


def key_of_wheel(file_name: str) -> str:
    return key_of(*file_name.split("-")[:2])


def run(*words: str, given: str = "") -> str:
    done = subprocess.run(words, input=given, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        print(done.stderr, file=sys.stderr, flush=True)
        # The other installers end with the sandbox.
        os._exit(1)
    return done.stdout


class Uv:
    """Each uv process that connects spends 30 ms on starting TLS, so one downloads and the others read its cache."""

    at_once = 8

    def __init__(self, program: str, stored: set[str]) -> None:
        self.program = program
        self.stored = stored
        os.environ.update(UV_INDEX_URL=INDEX, UV_CACHE_DIR=random_name(), UV_CONCURRENT_INSTALLS="2")

    def resolve(self, packages: list[str]) -> list[str]:
        if not self.stored:
            self.download("--", *packages)
        plain = ["--no-header", "--no-annotate"]
        pins = self.pip("compile", *UV_OPTIONS[1:], *plain, "-", given="\n".join(packages))
        matches = [re.fullmatch(r"([\w.-]+)==([\w.+!-]+)", line) for line in pins.splitlines() if line]
        if not all(matches):
            sys.exit("A package needs another that is not from the index.")
        keys = [key_of(*match.groups()) for match in matches if match]
        if self.stored and (missing := set(keys) - self.stored):
            self.download("--no-deps", *missing)
        return keys

    def download(self, *words: str) -> None:
        """uv has no command that only downloads, so this installs into a folder that cannot be written, and fails."""
        print("Downloading packages", flush=True)
        target = random_name()
        os.mkdir(target, 0o500)
        subprocess.run([self.program, "pip", "install", *UV_OPTIONS, "--target", target, *words], capture_output=True)

    def install(self, key: str, target: str) -> None:
        self.pip("install", *UV_OPTIONS, "--no-deps", "--link-mode=hardlink", "--target", target, key)
        Path(target, ".lock").unlink(missing_ok=True)

    def pip(self, *words: str, given: str = "") -> str:
        """Runs `uv pip` on the cache or, if that fails, on the index, which then gives the real error."""
        command = [self.program, "pip", *words]
        cached = subprocess.run([*command, "--offline"], input=given, capture_output=True, text=True, errors="replace")
        return cached.stdout if cached.returncode == 0 else run(*command, given=given)


class Pip:
    """pip downloads a wheel to learn what it needs. For a stored package it gets a wheel of only the metadata."""

    at_once = 1

    def __init__(self, source: Path, stored: set[str]) -> None:
        self.source = source
        self.stored = stored
        self.wheels: dict[str, Path] = {}
        try:
            self.main = import_module("pip._internal.cli.main").main
        except ModuleNotFoundError:
            sys.exit("No module named pip")
        self.intercept_downloads()

    def pip(self, command: str, *words: str) -> None:
        """Runs pip in this process, since importing it takes longer than installing a small wheel."""
        with redirect_stdout(sys.stderr):
            if self.main([command, *PIP_OPTIONS, *words]) != 0:
                sys.exit(1)

    def resolve(self, packages: list[str]) -> list[str]:
        folder = Path(random_name())
        options = ["--only-binary", ":all:", "--retries", "2", "--index-url", INDEX]
        self.pip("download", *options, "--dest", str(folder), "--", *packages)
        self.wheels = {key_of_wheel(wheel.name): wheel for wheel in folder.glob("*.whl")}
        return list(self.wheels)

    def intercept_downloads(self) -> None:
        preparer = import_module("pip._internal.operations.prepare").RequirementPreparer
        link_to = import_module("pip._internal.models.link").Link
        prepare = preparer.prepare_linked_requirement

        def prepare_from_store(instance: object, requirement: Any, *arguments: Any, **options: Any) -> Any:
            if self.wheels:
                return prepare(instance, requirement, *arguments, **options)
            # A URL could lead to source code, which pip would run, or to a wheel under another package's name.
            if requirement.original_link or not requirement.link.is_wheel:
                sys.exit(f"A package needs {requirement.name} from a URL, and not from the index.")
            file_name = requirement.link.filename
            if key_of_wheel(file_name) in self.stored:
                requirement.link = link_to(self.metadata_wheel(file_name).as_uri())
            else:
                print(f"Downloading {key_of_wheel(file_name)}", file=sys.__stdout__, flush=True)
            return prepare(instance, requirement, *arguments, **options)

        preparer.prepare_linked_requirement = prepare_from_store

    def metadata_wheel(self, file_name: str) -> Path:
        import zipfile

        files = self.source / key_of_wheel(file_name) / "files"
        wheel = Path(random_name(), file_name).absolute()
        wheel.parent.mkdir()
        with zipfile.ZipFile(wheel, "w") as archive:
            for file in (*files.glob("*.dist-info/METADATA"), *files.glob("*.dist-info/WHEEL")):
                archive.write(file, file.relative_to(files))
        return wheel

    def install(self, key: str, target: str) -> None:
        self.pip("install", "--no-index", "--no-deps", "--no-compile", "--target", target, str(self.wheels[key]))
        # This would have `pip freeze` name a file that is gone.
        for record in Path(target).glob("*.dist-info/direct_url.json"):
            record.unlink()


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text())
    stored = set(request["stored"])
    installer = Uv(request["program"], stored) if request["program"] else Pip(Path(request["source"]), stored)
    keys = installer.resolve(request["packages"])
    # The named packages are usually the largest, so they start first.
    keys.sort(key=lambda key: key.split("==")[0] not in " ".join(request["packages"]).lower())
    targets = {key: random_name() for key in keys if key not in stored}
    with ThreadPoolExecutor(installer.at_once) as pool:
        installs = {pool.submit(installer.install, key, target): key for key, target in targets.items()}
        for count, install in enumerate(as_completed(installs), 1):
            install.result()
            print(f"Installed {installs[install]} ({count} of {len(installs)})", file=sys.__stdout__, flush=True)
    resolved = []
    for key in keys:
        name, version = key.split("==")
        resolved.append({"key": key, "name": name, "version": version, "place": "python", "fetched": targets.get(key)})
    Path("resolved.json").write_text(json.dumps(resolved))


if __name__ == "__main__":
    main()
