"""A job's steps as calls of skillhost's workspace tools, through the official MCP client."""

import base64
import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

# The linters' environment does not have the client.
import mcp  # type: ignore[import-not-found, unused-ignore]
from anyio.from_thread import start_blocking_portal  # type: ignore[import-not-found, unused-ignore]
from rig import Home

from .job import COMMAND_TIMEOUT_SECONDS, Job, JobFailed, expect

# Longer than a package installer may take, so that only a hang reaches it.
CALL_TIMEOUT_SECONDS = 900


class Session:
    """A server, and a client whose person accepts every card. Both last as long as `stack`."""

    def __init__(self, home: Home, stack: ExitStack) -> None:
        self.cards: list[str] = []
        server = mcp.StdioServerParameters(
            command=str(home.rig.programs / "skillhost"),
            args=["serve", "--allow-exec"],
            env=home.environment,
            cwd=home.project,
        )
        client = mcp.Client(server, elicitation_callback=self.accept, read_timeout_seconds=CALL_TIMEOUT_SECONDS)
        self.portal = stack.enter_context(start_blocking_portal())
        self.client = stack.enter_context(self.portal.wrap_async_context_manager(client))

    async def accept(self, _context: object, card: Any) -> Any:
        self.cards.append(card.message)
        return mcp.types.ElicitResult(action="accept", content={"approve": True})

    def answer(self, tool: str, arguments: dict[str, object]) -> Any:
        """The tool's whole answer, once it is no longer pending. Arguments that are `None` are not sent."""
        given = {name: value for name, value in arguments.items() if value is not None}
        step = f"{tool} {json.dumps(given)[:1000]}"
        try:
            answer = self.portal.call(self.client.call_tool, tool, given)
            while approval_id := (answer.structured_content or {}).get("approval_id"):
                answer = self.portal.call(self.client.call_tool, "approval_wait", {"approval_id": approval_id})
        except Exception as error:
            raise JobFailed(f"{step}\n{error!r}") from error
        if answer.is_error:
            raise JobFailed(f"{step}\n{json.dumps(answer.structured_content or str(answer.content), indent=2)}")
        return answer

    def call(self, tool: str, **arguments: object) -> Any:
        return self.answer(tool, arguments).structured_content

    def pages(self, tool: str, **arguments: object) -> list[Any]:
        pages = [self.call(tool, **arguments)]
        while offset := pages[-1].get("next_offset"):
            pages.append(self.call(tool, **arguments, offset=offset))
        return pages


class ToolWorkspace:
    def __init__(self, job: Job, session: Session, tier: str) -> None:
        self.job = job
        self.session = session
        self.tier = tier
        self.skill = Path(job.skill).name
        self.id = ""

    def call(self, tool: str, **arguments: object) -> Any:
        return self.session.call(tool, workspace_id=self.id, **arguments)

    def describe(self, path: str | None = None) -> None:
        self.session.pages("skill_describe", name=self.skill, path=path)

    def open(self, folder: Path | None = None, inputs: Sequence[Path] = ()) -> None:
        opened = self.session.call(
            "workspace_open",
            skills=[self.skill],
            folder=str(folder) if folder else None,
            inputs=[str(file) for file in inputs] or None,
            python=self.job.python or None,
            node=self.job.node or None,
        )
        self.id = opened["workspace_id"]
        expect(self.tier == "auto" or self.tier in str(opened["sandbox"]), f"the tier is not {self.tier}: {opened}")

    def run(self, command: str) -> str:
        results = [self.call("workspace_run", command=command, timeout_s=COMMAND_TIMEOUT_SECONDS)]
        while results[-1]["status"] == "running":
            results.append(self.call("workspace_wait", run_id=results[-1]["run_id"]))
        stdout = "".join(result["stdout"] for result in results)
        stderr = "".join(result["stderr"] for result in results)
        ending = {name: results[-1].get(name) for name in ("status", "exit_code", "next_steps")}
        expect(ending["status"] == "exited" and ending["exit_code"] == 0, f"$ {command}\n{stdout}{stderr}{ending}")
        return stdout

    def forward(self, port: int) -> str:
        return str(self.call("workspace_open", ports=[port])["ports"][0]["url"])

    def write(self, path: str, content: str) -> None:
        self.call("workspace_write", path=path, content=content)

    def replace(self, path: str, old: str, new: str) -> None:
        self.call("workspace_write", path=path, old=old, new=new)

    def read_text(self, path: str) -> str:
        return "".join(page["text"] for page in self.session.pages("workspace_read", workspace_id=self.id, path=path))

    def read_image(self, path: str) -> bytes:
        content = self.session.answer("workspace_read", {"workspace_id": self.id, "path": path}).content
        images = [block for block in content if block.type == "image"]
        expect(len(images) == 1, f"workspace_read of {path} did not give one image: {str(content)[:1000]}")
        return base64.b64decode(images[0].data)

    def save(self, *paths: str, to: Path | None = None) -> None:
        result = self.call("workspace_save", paths=paths or None, to=str(to) if to else None)
        expect(len(result["saved"]) >= max(len(paths), 1), f"workspace_save of {paths} gave {result}")

    def close(self) -> None:
        self.call("workspace_close")
