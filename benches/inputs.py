"""Made-up skills and catalogs, the same for one seed."""

import itertools
import json
import random
import zipfile
from collections.abc import Mapping
from pathlib import Path

Files = dict[str, bytes]
SCRIPT = b"import sys\n\n\ndef main():\n    print(len(sys.argv))\n\n\nif __name__ == '__main__':\n    main()\n"


class Inputs:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        syllables = [start + end for start in "bcdfghklmnprstvz" for end in ("a", "e", "i", "o", "u", "an", "er", "is")]
        self.vocabulary = ["".join(self.random.choices(syllables, k=self.random.randint(1, 4))) for _ in range(30_000)]
        # Zipf's law, as in real text.
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.vocabulary) + 1)))

    def words(self, count: int) -> str:
        return " ".join(self.random.choices(self.vocabulary, cum_weights=self.weights, k=count))

    def prose(self, size: int) -> bytes:
        return "".join(f"{self.words(12)}.\n" for _ in range(size // 70 + 1)).encode()[:size]

    def skill(self, name: str, files: int = 3, size: int = 3000) -> Files:
        """The default is about the median published skill: 10 KiB."""
        manifest = f"---\nname: {name}\ndescription: {self.words(25)}\n---\n".encode() + self.prose(7000)
        rest = {f"references/part-{number // 20}/{number}.md": self.prose(size) for number in range(files - 2)}
        return {"SKILL.md": manifest, "scripts/main.py": SCRIPT, **rest}

    def repository(self, skills: int, files: int = 3, size: int = 3000) -> Files:
        return {
            f"skills/skill-{number}/{path}": content
            for number in range(skills)
            for path, content in self.skill(f"skill-{number}", files, size).items()
        }

    def modules(self, count: int = 20) -> Files:
        """Python source of about 7 KiB a file."""

        def module() -> bytes:
            functions = (f"def f{number}(text):\n    return text + {self.words(12)!r}\n\n\n" for number in range(60))
            return "".join(functions).encode()

        return {"__init__.py": b"", **{f"part_{number}.py": module() for number in range(count)}}

    def heavy_repository(self, scale: int = 1) -> Files:
        """3,500 entries that make a ZIP of about 70 MiB, times `scale`."""
        images = {f"assets/{number}.png": self.random.randbytes(26_600) for number in range(2700 * scale)}
        return {**self.repository(100 * scale, files=8), **images}

    def catalog(self, rows: int, to: Path) -> Path:
        def one(number: int) -> str:
            name = self.words(2).replace(" ", "-")
            fields = {"name": name, "description": self.words(24), "source": "ClawHub", "category": self.words(1)}
            return json.dumps(
                {**fields, "tags": self.words(3).split(), "installIdentifier": f"clawhub/{name}-{number}"}
            )

        to.write_text("[" + ",".join(map(one, range(rows))) + "]")
        return to


def write_folder(files: Mapping[str, bytes], folder: Path) -> Path:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def read_folder(folder: Path) -> Files:
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if ".git" not in path.parts}


def write_zip(files: Mapping[str, bytes], path: Path) -> Path:
    """As GitHub serves a repository."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"repository-main/{name}", content)
    return path


def write_wheel(name: str, modules: Mapping[str, bytes], folder: Path) -> None:
    """Version 1.0 of the package `name`."""
    info = f"{name}-1.0.dist-info"
    files = {f"{name}/{path}": content for path, content in modules.items()}
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n".encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"]).encode()
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)
