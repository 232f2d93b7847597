"""Installing from GitHub beside `gh skill`, over a link of 50 ms and 100 Mbit/s."""

import shutil

import github
from inputs import Files
from peers import Install, into_new_homes
from rig import Home, Rig
from timing import Command, figure, medians, versus


class Installers:
    """Each tool's command, with the mock as its GitHub."""

    def __init__(self, rig: Rig, mock: github.Mock) -> None:
        self.rig = rig
        self.port, self.proxy_port = github.start(mock, rig.scratch(), rig.certificate, rig.key)

    def skillhost(self, *words: str) -> Install:
        def command(home: Home) -> Command:
            home.add_routes(github.HOSTS, self.port)
            return home.skillhost("install", *words, "--yes")

        return command

    def gh(self, *words: str) -> Install:
        def command(home: Home) -> Command:
            proxy = f"http://127.0.0.1:{self.proxy_port}"
            home.environment |= {"HTTPS_PROXY": proxy, "SSL_CERT_FILE": str(self.rig.certificate), "GH_TOKEN": "any"}
            return home.command("gh", "skill", "install", *words, "--agent", "claude-code")

        return command

    def compare(self, label: str, ways: dict[str, list[str]], peer: list[str], target: float, rounds: int) -> None:
        """A row for each of skillhost's `ways` to do what gh does with `peer`."""
        tools = {name: self.skillhost(*words) for name, words in ways.items()}
        gh = {"gh": self.gh(*peer)} if shutil.which("gh") else {}
        times = medians(into_new_homes(self.rig, tools | gh), rounds, flush=True)
        for name in ways:
            versus(f"{label}: `{name}`", {"skillhost": times[name]} | {peer: times[peer] for peer in gh}, target)


def made_up(rig: Rig) -> dict[str, Files]:
    return {
        "acme/small": rig.inputs.repository(10),
        "acme/usual": rig.inputs.repository(18, 23, 25_000),
        "acme/large": rig.inputs.heavy_repository(),
    }


def measure(rig: Rig, real: Files | None, skill: str) -> None:
    repositories = {"acme/real": real} if real else made_up(rig)
    mock = github.Mock(repositories)
    installers = Installers(rig, mock)
    for repo, served in mock.repositories.items():
        label = f"{figure(len(served.archive) / 2**20, 'MiB')}, {len(served.files):,} files"
        path = next(name for name in served.files if name.endswith(f"/{skill}/SKILL.md")).removesuffix("/SKILL.md")
        by_name = {
            "--skill NAME": [repo, "--skill", skill],
            "repo@NAME": [f"{repo}@{skill}"],
            "skills-sh/repo/NAME": [f"skills-sh/{repo}/{skill}"],
        }
        by_path = {"repo/PATH": [f"{repo}/{path}"], "URL": [f"https://github.com/{repo}/tree/main/{path}"]}
        installers.compare(label, by_name, [repo, skill], 0.5, 5)
        installers.compare(label, by_path, [repo, path], 0.5, 5)
        installers.compare(label, {"--all": [repo, "--all"]}, [repo, "--all"], 0.1, 3)
