"""Stands in for pip, uv and uvx, whose name is the first argument. The workspace's packages are the only ones."""

from __future__ import annotations

import contextlib
import json
import operator
import os
import re
import shutil
import sys
from collections.abc import Iterator
from importlib import import_module, metadata, util
from pathlib import Path
from typing import Any, NoReturn

TOOL, *ARGUMENTS = sys.argv[1:]
OWN_FOLDER = str(Path(__file__).with_name("bin"))
OPTIONS_WITH_A_VALUE = {
    *("-r", "--requirement", "--requirements", "-c", "--constraint", "-i", "--index-url", "--extra-index-url"),
    *("--index", "--default-index", "-f", "--find-links", "-p", "--python", "-w", "--with", "--with-requirements"),
    *("--from", "--directory", "--project", "--extra", "--group", "--only-binary", "--no-binary", "--prerelease"),
    *("--upgrade-strategy", "--timeout", "--retries", "--trusted-host", "--progress-bar", "--root-user-action"),
    *("--cache-dir", "--color", "--link-mode", "--exclude-newer"),
}
# These ask for more than that the packages can be imported.
UNSUPPORTED = {"-t", "--target", "--prefix", "--root", "-e", "--editable", "--with-editable", "--env-file"}
NO_INSTALLER = "needs a real installer. Add packages to the workspace by name, and put your own code on PYTHONPATH."
COMPARISONS = {"==": operator.eq, "!=": operator.ne, ">=": operator.ge, "<=": operator.le, "~=": operator.ge}
COMPARISONS.update({">": operator.gt, "<": operator.lt})


def split_options(words: list[str], until_operand: bool = False) -> tuple[list[tuple[str, str]], list[str]]:
    """The options with their values, and the operands. With `until_operand`, the first operand ends the options."""
    options: list[tuple[str, str]] = []
    operands: list[str] = []
    rest = iter(words)
    for word in rest:
        name, has_value, value = word.partition("=")
        if word == "--":
            operands += rest
        elif name in UNSUPPORTED:
            hand_over(f"{name} {NO_INSTALLER}")
        elif re.match(r"-[^-].", word):
            # Short options can be joined, and the first that takes a value takes the rest of the word.
            for position, letter in enumerate(word[1:], 2):
                if f"-{letter}" in UNSUPPORTED:
                    hand_over(f"-{letter} {NO_INSTALLER}")
                if f"-{letter}" in OPTIONS_WITH_A_VALUE:
                    options.append((f"-{letter}", word[position:].lstrip("=") or next(rest, "")))
                    break
                options.append((f"-{letter}", ""))
        elif word.startswith("-") and word != "-":
            options.append((name, value if has_value or name not in OPTIONS_WITH_A_VALUE else next(rest, "")))
        else:
            operands += [word, *rest] if until_operand else [word]
    return options, operands


def values(options: list[tuple[str, str]], *names: str) -> list[str]:
    return [value for name, value in options if name in names]


def listed_in(file: Path) -> Iterator[str]:
    for line in file.read_text(encoding="utf-8-sig").replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", line).strip()
        if included := re.match(r"(?:-r|--requirement)[= ]*(.+)", line):
            yield from listed_in(file.parent / included[1])
        elif line and not line.startswith("--"):
            yield line


def dependencies_in(toml: str) -> list[str]:
    """The first `dependencies` of a script's header or a project file. Older Pythons cannot parse TOML."""
    found = re.search(r"""(?m)^\s*dependencies\s*=\s*\[((?:"[^"]*"|'[^']*'|#.*|[^\]"'#])*)\]""", toml)
    strings = re.findall(r"""#.*|"([^"]*)"|'([^']*)'""", found[1] if found else "")
    return [double or single for double, single in strings if double or single]


def declared_by(script: str) -> list[str] | None:
    """None if the script has no PEP 723 header."""
    text = Path(script).read_text(errors="replace") if os.path.isfile(script) else ""
    header = re.search(r"(?m)^# /// script\s*\n((?:#.*\n)+?)# ///", text)
    return dependencies_in(re.sub(r"(?m)^#", "", header[1])) if header else None


def declared_by_project() -> list[str]:
    files = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    return next((dependencies_in(file.read_text()) for file in files if os.path.isfile(file)), [])


def requirement_parser() -> Any:
    for package in ("pip._vendor.packaging", "packaging"):
        with contextlib.suppress(ImportError):
            return import_module(f"{package}.requirements").Requirement
    return None


def is_met(text: str, parse: Any, extra: str = "", seen: frozenset[str] = frozenset()) -> bool:
    try:
        if not parse:
            return is_met_by_numbers(text)
        wanted = parse(text)
        if text in seen or wanted.marker and not wanted.marker.evaluate({"extra": extra}):
            return True
        found = metadata.distribution(wanted.name)
    except (ValueError, metadata.PackageNotFoundError):
        return False
    needs = ((need, name) for name in wanted.extras for need in found.requires or [])
    fits = not wanted.url and wanted.specifier.contains(found.version, prereleases=True)
    return fits and all(is_met(need, parse, name, seen | {text}) for need, name in needs)


def is_met_by_numbers(text: str) -> bool:
    """For a Python with neither pip nor packaging. Extras and markers are not looked at."""
    wanted = re.fullmatch(r"([\w.-]+)\s*(?:\[.*\])?([<>=!~][^;]*)?(?:;.*)?", text)
    if not wanted:
        return False
    found = [int(part) for part in re.findall(r"\d+", metadata.version(wanted[1]))] + [0] * 3
    for sign, version in re.findall(r"([<>=!~]=|[<>])=?\s*([\d.]+)", wanted[2] or ""):
        numbers = [int(part) for part in version.split(".") if part]
        if not COMPARISONS[sign](found[: len(numbers)], numbers):
            return False
    return True


def require(requirements: list[str]) -> None:
    parse = requirement_parser() if requirements else None
    if missing := [text for text in requirements if not is_met(text, parse)]:
        if sys.prefix == sys.base_prefix:
            # Under Landlock, pip can take the system's folder for writable.
            os.environ.setdefault("PIP_USER", "1")
        hand_over(f"not in this workspace, for python: {json.dumps(missing)}")


def real_tool() -> list[str] | None:
    if TOOL.startswith("pip"):
        return [sys.executable, "-m", "pip"] if util.find_spec("pip") else None
    others = [folder for folder in os.get_exec_path() if folder != OWN_FOLDER]
    found = shutil.which(TOOL, path=os.pathsep.join(others))
    return [found] if found else None


def hand_over(refusal: str, needs_an_index: bool = True) -> NoReturn:
    """Starts the real tool if there is one, and if PyPI is granted where that is needed. Otherwise fails."""
    has_index = "pypi.org" in os.environ.get("SKILLHOST_HOSTS", "").split()
    if (tool := real_tool()) and (has_index or not needs_an_index):
        if needs_an_index:
            # The workspace's own user site is read-only, and lists the one in the home.
            os.environ.pop("PYTHONUSERBASE", None)
        os.execv(tool[0], [*tool, *ARGUMENTS])
    sys.exit(f"skillhost: {refusal}")


def install(words: list[str]) -> None:
    options, requirements = split_options(words)
    for file in values(options, "-r", "--requirement", "--requirements"):
        requirements += listed_in(Path(file))
    if not requirements:
        hand_over("no package is named", needs_an_index=False)
    require(requirements)
    print(*(f"Requirement already satisfied: {text}" for text in requirements), sep="\n")


def added_with(options: list[tuple[str, str]]) -> list[str]:
    # A comma separates packages, unless it is among extras or versions.
    lists = (re.split(r",(?=\s*\w)(?![^\[]*\])", value) for value in values(options, "-w", "--with"))
    files = (listed_in(Path(file)) for file in values(options, "--with-requirements"))
    return [text.strip() for group in (*lists, *files) for text in group]


def run(words: list[str]) -> NoReturn:
    options, command = split_options(words, until_operand=True)
    names = {name for name, _ in options}
    for folder in values(options, "--directory"):
        os.chdir(folder)
    if not command:
        sys.exit("skillhost: `uv run` needs a script or a command")
    is_script = command[0].endswith(".py") or command[0] == "-" or bool(names & {"-s", "--script"})
    declared = declared_by(command[0]) if is_script else None
    if declared is None:
        declared = [] if "--no-project" in names else declared_by_project()
    require(declared + added_with(options))
    if names & {"-m", "--module"}:
        command = [sys.executable, "-m", *command]
    elif is_script:
        command = [sys.executable, *command]
    os.execvp(command[0], command)


def run_tool(words: list[str]) -> NoReturn:
    options, command = split_options(words, until_operand=True)
    if not command:
        hand_over("`uvx` needs a command", needs_an_index=False)
    package = (values(options, "--from") or command)[0].replace("@latest", "").replace("@", "==")
    require([package, *added_with(options)])
    program = re.split(r"[^\w.-]", command[0])[0]
    os.execvp(program, [program, *command[1:]])


def make_environment(words: list[str]) -> None:
    folder = (split_options(words)[1] or [".venv"])[0]
    import_module("venv").create(folder, system_site_packages=True, symlinks=True)


def main() -> None:
    _, words = split_options(ARGUMENTS, until_operand=True)
    command, rest = (words or [""])[0], words[1:]
    if TOOL == "uvx":
        run_tool(ARGUMENTS)
    elif (TOOL, command) in (("pip", "install"), ("pip3", "install"), ("uv", "add")):
        install(rest)
    elif TOOL != "uv":
        hand_over("this Python has no pip, and only `pip install` is stood in for", needs_an_index=False)
    elif words[:2] in (["pip", "install"], ["tool", "install"]):
        install(words[2:])
    elif words[:2] == ["tool", "run"]:
        run_tool(words[2:])
    elif command == "run":
        run(rest)
    elif command == "sync":
        require(declared_by_project())
    elif command == "venv":
        make_environment(rest)
    elif command == "pip" and util.find_spec("pip"):
        os.execv(sys.executable, [sys.executable, "-m", "pip", *rest])
    elif ARGUMENTS in (["--version"], ["-V"]) and not real_tool():
        print("uv 0.0.0 (skillhost's stand-in)")
    else:
        hand_over("here uv has only `run`, `add`, `sync`, `venv`, `pip` and `tool`", needs_an_index=False)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"{TOOL}: {error}")
