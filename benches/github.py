"""A mock of GitHub behind a slow link. It runs in a process of its own, so that it shares no lock with the timer."""

import asyncio
import atexit
import base64
import gzip
import hashlib
import io
import json
import multiprocessing
import socket
import subprocess
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from inputs import Files

HOSTS = ["github.com", "api.github.com", "codeload.github.com", "raw.githubusercontent.com"]
ROUND_TRIP = 0.05
BYTES_A_SECOND = 100e6 / 8
COMMIT = "c0" * 20
REFS = {"HEAD", "main", COMMIT}
# Timers are this coarse, so a sender may run this far ahead of the link.
SLACK = 0.004
# nginx gives the mock TLS and, as GitHub has, both HTTP/1.1 and HTTP/2.
NGINX = """
daemon off; master_process off; user root; pid pid; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    upstream mock {{ server 127.0.0.1:{server}; keepalive 128; }}
    server {{
        listen 127.0.0.1:{port} ssl;
        http2 on;
        ssl_protocols TLSv1.3;
        ssl_certificate "{certificate}";
        ssl_certificate_key "{key}";
        location / {{
            proxy_pass http://mock;
            proxy_http_version 1.1;
            proxy_set_header Host $host;
            proxy_set_header Connection "";
            proxy_max_temp_file_size 0;
        }}
    }}
}}
"""


def object_id(content: bytes) -> str:
    return hashlib.sha1(content).hexdigest()


class Repository:
    """One commit, with the answers that GitHub's REST documentation gives for it."""

    def __init__(self, name: str, files: Files) -> None:
        self.files = files
        self.blobs = {object_id(content): content for content in files.values()}
        folders = {str(folder) for path in files for folder in Path(path).parents} - {"."}
        self.trees = {object_id(folder.encode()): f"{folder}/" for folder in folders} | dict.fromkeys(REFS, "")
        entries: list[dict[str, Any]] = [
            {"path": folder, "mode": "040000", "type": "tree", "sha": object_id(folder.encode())} for folder in folders
        ]
        for path, content in files.items():
            entries.append({"path": path, "mode": "100644", "type": "blob", "sha": object_id(content)})
            entries[-1]["size"] = len(content)
        for entry in entries:
            entry["url"] = f"https://api.github.com/repos/{name}/git/{entry['type']}s/{entry['sha']}"
        self.entries = sorted(entries, key=lambda entry: entry["path"])
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.comment = COMMIT.encode()
            for path, content in files.items():
                archive.writestr(f"repository-main/{path}", content)
        self.archive = buffer.getvalue()

    def below(self, prefix: str, recursive: bool) -> list[dict[str, Any]]:
        inside = (entry for entry in self.entries if entry["path"].startswith(prefix))
        relative = ({**entry, "path": entry["path"].removeprefix(prefix)} for entry in inside)
        return [entry for entry in relative if recursive or "/" not in entry["path"]]

    def api(self, path: list[str], query: Mapping[str, list[str]]) -> object:
        match path:
            case []:
                return {"default_branch": "main", "private": False, "visibility": "public"}
            case ["commits", ref] if ref in REFS:
                return {"sha": COMMIT, "commit": {"tree": {"sha": object_id(b"")}}}
            case ["git", "ref", "heads", "main"]:
                return {"object": {"sha": COMMIT, "type": "commit"}}
            case ["git", "trees", name] if name in self.trees:
                listing = self.below(self.trees[name], "recursive" in query)
                return {"sha": object_id(self.trees[name][:-1].encode()), "tree": listing, "truncated": False}
            case ["git", "blobs", sha] if sha in self.blobs:
                return {"sha": sha, "encoding": "base64", "content": base64.encodebytes(self.blobs[sha]).decode()}
            case ["contents", *names]:
                prefix = "/".join([*names, ""])
                kinds = {"tree": "dir", "blob": "file"}
                return [
                    {"name": one["path"], "path": prefix + one["path"], "sha": one["sha"], "type": kinds[one["type"]]}
                    for one in self.below(prefix, False)
                ]
        return None


class Mock:
    """The server, and the link that leads to it through nginx."""

    def __init__(self, repositories: Mapping[str, Files]) -> None:
        self.repositories = {name: Repository(name, files) for name, files in repositories.items()}
        self.answers: dict[tuple[str, str, bool], bytes] = {}
        self.link_is_free = 0.0
        self.nginx_port = 0
        # The loop holds a task only weakly.
        self.links: set[asyncio.Future[Any]] = set()

    def body(self, host: str, target: str) -> bytes | None:
        url = urlsplit(target)
        path = unquote(url.path).removeprefix("/repos").split("/")[1:]
        repository = self.repositories.get("/".join(path[:2]))
        if repository is None:
            return None
        if host == "api.github.com":
            found = repository.api(path[2:], parse_qs(url.query))
            return None if found is None else json.dumps(found).encode()
        if host == "raw.githubusercontent.com":
            return repository.files.get("/".join(path[3:]))
        return repository.archive if host == "codeload.github.com" else None

    def answer(self, host: str, target: str, takes_gzip: bool) -> bytes:
        body = self.body(host, target)
        head = "HTTP/1.1 404 Not Found\r\n" if body is None else "HTTP/1.1 200 OK\r\n"
        body = b'{"message": "Not Found"}' if body is None else body
        if host == "api.github.com":
            head += "Content-Type: application/json\r\n" + "Content-Encoding: gzip\r\n" * takes_gzip
            body = gzip.compress(body) if takes_gzip else body
        if host == "codeload.github.com":
            # GitHub makes an archive as it sends it, and so announces no length.
            return f"{head}Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n".encode() + body + b"\r\n0\r\n\r\n"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = dict(line.lower().split(": ", 1) for line in lines)
                key = (headers["host"], first.split()[1], "gzip" in headers.get("accept-encoding", ""))
                if key not in self.answers:
                    self.answers[key] = self.answer(*key)
                answer = memoryview(self.answers[key])
                for start in range(0, len(answer), 1 << 16):
                    writer.write(answer[start : start + (1 << 16)])
                    await writer.drain()
        except (asyncio.IncompleteReadError, OSError):
            writer.close()

    async def carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, is_download: bool) -> None:
        """Passes bytes on half a round trip later. Downloads take turns on the one link."""
        loop = asyncio.get_running_loop()

        def deliver(chunk: bytes) -> None:
            if not writer.is_closing():
                writer.write(chunk)

        sent = 0.0
        try:
            while not writer.is_closing() and (chunk := await reader.read(1 << 14)):
                sent = loop.time()
                if is_download:
                    sent = self.link_is_free = max(sent, self.link_is_free) + len(chunk) / BYTES_A_SECOND
                loop.call_at(sent + ROUND_TRIP / 2, deliver, chunk)
                await asyncio.sleep(sent - SLACK - loop.time())
        except OSError:
            pass
        loop.call_at(max(sent, loop.time()) + ROUND_TRIP, writer.close)

    async def link(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # TCP's handshake, which loopback would make at once.
        await asyncio.sleep(ROUND_TRIP)
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.nginx_port)
        both_ways = asyncio.gather(self.carry(reader, to_server, False), self.carry(from_server, writer, True))
        self.links.add(both_ways)
        await both_ways

    async def tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """gh has no routes, so it comes through this proxy, which adds no delay of its own."""
        try:
            await reader.readuntil(b"\r\n\r\n")
        except asyncio.IncompleteReadError:
            return
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await self.link(reader, writer)

    async def run(self, server: socket.socket, direct: socket.socket, proxy: socket.socket) -> None:
        await asyncio.start_server(self.link, sock=direct, backlog=256)
        await asyncio.start_server(self.tunnel, sock=proxy, backlog=256)
        await (await asyncio.start_server(self.serve, sock=server, backlog=256)).serve_forever()


def listen() -> socket.socket:
    # asyncio turns Nagle's algorithm off only for a socket that names its protocol.
    listener = socket.socket(proto=socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    return listener


def start(mock: Mock, folder: Path, certificate: Path, key: Path) -> tuple[int, int]:
    """The link's port and its proxy's. The mock ends with the benchmark."""
    server, direct, proxy = listen(), listen(), listen()
    with listen() as unused:
        mock.nginx_port = unused.getsockname()[1]
    config = NGINX.format(port=mock.nginx_port, server=server.getsockname()[1], certificate=certificate, key=key)
    (folder / "nginx.conf").write_text(config)
    nginx = subprocess.Popen(["nginx", "-e", "stderr", "-c", "nginx.conf", "-p", folder])
    atexit.register(nginx.kill)
    process = multiprocessing.get_context("fork").Process
    process(target=lambda: asyncio.run(mock.run(server, direct, proxy)), daemon=True).start()
    return direct.getsockname()[1], proxy.getsockname()[1]
