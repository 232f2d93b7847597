"""Scratch homes, a TLS server on loopback, and an MCP client."""

import functools
import http.server
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

import github
from inputs import Files, Inputs, write_wheel
from timing import Command

HOST = "files.example"
INDEX = "simple"


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def end_headers(self) -> None:
        if self.path.startswith(f"/{INDEX}/"):
            self.send_header("Cache-Control", "max-age=600")
        super().end_headers()


class Server(http.server.ThreadingHTTPServer):
    # Past the default of 5, a client's connection is dropped and tried again a second later.
    request_queue_size = 128


class Rig:
    """One benchmark's folder, whose `served` part is at https://files.example/."""

    def __init__(self, programs: Path, folder: Path, seed: int) -> None:
        self.programs, self.folder, self.inputs = programs, folder, Inputs(seed)
        self.served = self.scratch()
        self.key, self.certificate = folder / "key.pem", folder / "certificate.pem"
        request = f"req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={HOST} -days 2"
        names = ",".join(f"DNS:{name}" for name in [HOST, "localhost", *github.HOSTS])
        extensions = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
        files: list[str | Path] = ["-keyout", self.key, "-out", self.certificate]
        Command(["openssl", *request.split(), *extensions, *files], os.environ, folder)()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, self.key)
        server = Server(("127.0.0.1", 0), functools.partial(QuietFiles, directory=self.served))
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.port = server.server_address[1]

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def url(self, served: Path) -> str:
        return f"https://{HOST}/{served.name}"

    def publish_package(self, name: str, modules: Files) -> None:
        """Puts a wheel in the Python index, whose pages are the server's own listings of folders."""
        folder = self.served / INDEX / name
        folder.mkdir(parents=True, exist_ok=True)
        write_wheel(name, modules, folder)


class Home:
    """A new user, in a new project."""

    def __init__(self, rig: Rig, catalog: Path | None = None, sandbox: str = "auto") -> None:
        self.rig, self.path = rig, rig.scratch()
        self.project, self.state = self.path / "project", self.path / "state"
        (self.project / ".git").mkdir(parents=True)
        self.state.mkdir()
        quiet = {"DO_NOT_TRACK": "1", "GH_TELEMETRY": "false", "GH_NO_UPDATE_NOTIFIER": "1"}
        self.environment = {
            "HOME": str(self.path),
            "PATH": os.environ["PATH"],
            # As in a sandbox, so that a program starts with the same work on both sides.
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
            "SKILLHOST_HOME": str(self.state),
            **quiet,
        }
        (self.state / "config.toml").write_text(
            f'[catalog]\nurl = "{rig.url(catalog or Path("none"))}"\nopenhuman = false\n'
            "refresh_on_boot = false\nlive_search = false\n[limits]\ncatalog_bytes = 1073741824\n"
            f'[exec]\nsandbox = "{sandbox}"\npython_index = "https://{HOST}/{INDEX}/"\n'
        )
        self.add_routes([HOST], rig.port)

    def add_routes(self, hosts: list[str], port: int) -> None:
        route = f'connect = "127.0.0.1:{port}"\nca = "{self.rig.certificate}"\n'
        with (self.state / "config.toml").open("a") as config:
            config.writelines(f'[[network.route]]\nhost = "{host}"\n{route}' for host in hosts)

    def command(self, *words: str | Path) -> Command:
        return Command(words, self.environment, self.project)

    def skillhost(self, *words: str | Path) -> Command:
        return self.command(self.rig.programs / "skillhost", *words)

    def remove(self) -> None:
        shutil.rmtree(self.path)


class Client:
    """An MCP client whose person approves everything at once."""

    def __init__(self, home: Home) -> None:
        command = home.skillhost("serve", "--allow-exec")
        self.server = subprocess.Popen(
            command.words, env=command.environment, cwd=command.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.last_id = 0
        about = {"name": "benchmark", "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={"elicitation": {}}, clientInfo=about)
        self.send(method="notifications/initialized")

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.server.communicate()

    def send(self, **message: object) -> None:
        assert self.server.stdin
        os.write(self.server.stdin.fileno(), json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def request(self, method: str, /, **params: object) -> Any:
        assert self.server.stdout
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        while "method" in (message := json.loads(self.server.stdout.readline())):
            if message["method"] == "elicitation/create":
                self.send(id=message["id"], result={"action": "accept", "content": {"approve": True, "enable": True}})
        return message["result"]

    def call(self, tool: str, **arguments: object) -> Any:
        result = self.request("tools/call", name=tool, arguments=arguments)["structuredContent"]
        if "error" in result or result.get("exit_code", 0) != 0:
            raise RuntimeError(f"{tool} failed: {result}")
        return result

    def ask_and_leave(self, tool: str, **arguments: object) -> None:
        """Leaves a call's question open."""
        assert self.server.stdout
        self.send(id=0, method="tools/call", params={"name": tool, "arguments": arguments})
        while json.loads(self.server.stdout.readline())["method"] != "elicitation/create":
            pass

    def footprint(self) -> tuple[float, int, int]:
        """The host's resident MiB, descriptors and child processes."""
        process = Path(f"/proc/{self.server.pid}")
        pages = int((process / "statm").read_text().split()[1])
        children = subprocess.run(["pgrep", "-P", process.name], capture_output=True).stdout.split()
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20, len(os.listdir(process / "fd")), len(children)
