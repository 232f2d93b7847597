"""Measures skillhost beside its peers, then each feature at two sizes. Start it with benches/run."""

import argparse
import shutil
import tempfile
from pathlib import Path

import compatibility
import console
import features
import packages
import peers
import remote
import signatures
import whole_job
import workspaces
from inputs import read_folder
from rig import Rig
from timing import heading

PARTS = ["install", "collections", "archive", "github", "run", "search", "workspaces", "packages"]
PARTS += ["job", "features", "console", "catalog", "serving"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help="the folder of the four programs")
    parser.add_argument("--only", action="append", choices=PARTS, help="one part; repeat it for several")
    parser.add_argument("--large", action="store_true", help="also measure beside the peers at ten times the size")
    parser.add_argument("--seed", type=int, default=1, help="for the made-up inputs")
    parser.add_argument("--repository", type=Path, help="a checkout of skills to install, in place of made-up ones")
    parser.add_argument("--skill", default="skill-7", help="the one skill to install from it")
    parser.add_argument("--checkout", type=Path, help="a Git repository to open a workspace on, beside made-up ones")
    parser.add_argument("--wheels", type=Path, help="the wheels of numpy, pandas, matplotlib and what they need")
    parser.add_argument("--catalog", type=Path, help="a catalog to search, in place of 100,000 made-up rows")
    parser.add_argument("--queries", type=Path, help="queries for it, one a line")
    parser.add_argument("--scripts", type=Path, help="instead, compare --help of the skills in this folder")
    parser.add_argument(
        "--signed", type=Path, nargs=2, metavar=("FOLDER", "PEM"), help="instead, compare verdicts on signed skills"
    )
    return parser.parse_args()


def measure(rig: Rig, arguments: argparse.Namespace) -> None:
    parts, inputs = arguments.only or PARTS, rig.inputs
    catalogs = []
    if {"search", "console", "catalog"} & set(parts):
        usual = rig.served / "catalog.json"
        catalogs = [
            Path(shutil.copy(arguments.catalog, usual)) if arguments.catalog else inputs.catalog(100_000, usual)
        ]
        catalogs += [inputs.catalog(1_000_000, rig.served / "large.json")] if arguments.large else []
    made_up = [inputs.words(1 + number % 6) for number in range(300)]
    queries = [arguments.queries.read_text().splitlines() if arguments.queries else made_up, made_up]

    heading("Work", "skillhost", "Peer", "Ratio", "Target")
    real = read_folder(arguments.repository) if arguments.repository else None
    if "install" in parts:
        peers.installs(rig, real or inputs.repository(18, 23, 25_000), arguments.skill)
    for size in [10, 1000, *[10_000] * arguments.large] if "collections" in parts else []:
        peers.collections(rig, size)
    for scale in [1, *[10] * arguments.large] if "archive" in parts else []:
        peers.big_archive(rig, scale)
    if "github" in parts:
        remote.measure(rig, real, arguments.skill)
    if "run" in parts:
        peers.run_overhead(rig)
    for catalog, asked in zip(catalogs if "search" in parts else [], queries, strict=False):
        peers.search(rig, catalog, asked)

    if "workspaces" in parts:
        workspaces.command_overhead(rig)
        workspaces.repositories(rig, arguments.checkout)
    if "job" in parts:
        whole_job.measure(rig)
    if "packages" in parts:
        packages.measure(rig, arguments.wheels)

    if "features" in parts:
        features.features(rig)
    if "console" in parts:
        console.pages(rig, catalogs[0], queries[0])
        console.workspace_pages(rig)
        console.buttons(rig)
    heading("Work", "Time", "Memory")
    for catalog, asked in zip(catalogs if "catalog" in parts else [], queries, strict=False):
        features.catalog(rig, catalog, asked)
    if "serving" in parts:
        features.serving(rig, 10_000)


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="skillhost-benchmark-") as folder:
        rig = Rig(arguments.programs, Path(folder).resolve(), arguments.seed)
        if arguments.scripts:
            compatibility.compare(rig, arguments.scripts)
        elif arguments.signed:
            signatures.compare(rig, *(path.resolve() for path in arguments.signed))
        else:
            measure(rig, arguments)


if __name__ == "__main__":
    main()
