"""Lets a test drive the official Python client, 1.x or 2.x, one JSON line for each tool call.

Usage: bridge.py forms|none SERVER [ARG...]. A line has `tool`, `arguments` and the `reply` to give
to each form. With `cancel`, the call is cancelled when the next line arrives.
"""

import json
import os
import sys
from contextlib import asynccontextmanager

import anyio
import mcp
from mcp import types
from mcp.client.stdio import stdio_client

IS_V2 = hasattr(mcp, "Client")
order = {}
cards = []


async def on_form(_context, params):
    cards.append(params.message)
    return types.ElicitResult(**order["reply"])


@asynccontextmanager
async def connect():
    server = mcp.StdioServerParameters(command=sys.argv[2], args=sys.argv[3:], env=dict(os.environ))
    callback = on_form if sys.argv[1] == "forms" else None
    if IS_V2:
        async with mcp.Client(server, elicitation_callback=callback) as client:
            yield client, client.session.protocol_version
    else:
        async with stdio_client(server) as pipes, mcp.ClientSession(*pipes, elicitation_callback=callback) as client:
            yield client, (await client.initialize()).protocolVersion


async def read_line():
    return await anyio.to_thread.run_sync(sys.stdin.readline)


async def call_and_cancel(client):
    # Version 1 does not tell the server when a call's task is cancelled, and has no public way to learn its id.
    request_id = None if IS_V2 else client._request_id
    async with anyio.create_task_group() as group:
        group.start_soon(client.call_tool, order["tool"], order["arguments"])
        await read_line()
        group.cancel_scope.cancel()
    if not IS_V2:
        params = types.CancelledNotificationParams(requestId=request_id)
        await client.send_notification(types.ClientNotification(types.CancelledNotification(params=params)))


async def main():
    async with connect() as (client, revision):
        print(json.dumps({"revision": revision, "tools": len((await client.list_tools()).tools)}), flush=True)
        while line := await read_line():
            order.update({"cancel": False, **json.loads(line)})
            cards.clear()
            if order["cancel"]:
                result = await call_and_cancel(client)
            else:
                answer = await client.call_tool(order["tool"], order["arguments"])
                result = answer.model_dump(by_alias=True)["structuredContent"]
            print(json.dumps({"result": result, "cards": cards}), flush=True)


anyio.run(main)
