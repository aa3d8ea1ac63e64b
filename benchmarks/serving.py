"""The server under 16 clients, beside an empty route: MINRISK_DATA=... serving.py"""

import asyncio
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from real_tables import data_folder

import minrisk

CLIENTS = 16
EMPTY = """
import sys, uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
async def empty(request): return Response(b"{}")
app = Starlette(routes=[Route("/predict", empty, methods=["POST"])])
uvicorn.run(app, port=int(sys.argv[-1]), log_level="warning", access_log=False)
"""


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def started(*arguments: str):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, *arguments, "--port", str(port)]) as process:
        try:
            while process.poll() is None and not is_listening(port):
                time.sleep(0.1)
            yield process, port
        finally:
            process.terminate()


async def rate(port: int, bodies: list[bytes], seconds: float) -> float:
    """Requests a second. Any answer but 200 stops the benchmark."""

    async def client(first: int) -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        count, end = 0, time.monotonic() + seconds
        while time.monotonic() < end:
            body = bodies[(first + CLIENTS * count) % len(bodies)]
            head = (
                f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
            )
            writer.write(head.encode() + body)
            answer = await reader.readuntil(b"\r\n\r\n")
            assert answer.startswith(b"HTTP/1.1 200"), answer
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", answer)[1]))
            count += 1
        writer.close()
        return count

    return sum(await asyncio.gather(*map(client, range(CLIENTS)))) / seconds


def megabytes(process) -> float:
    return (
        int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
    )


if __name__ == "__main__":
    table = pl.read_parquet(data_folder() / "tables/telco_churn.parquet")
    bodies = [json.dumps([row]).encode() for row in table.drop("class").to_dicts()]
    with started("-c", EMPTY) as (_, port):
        empty = asyncio.run(rate(port, bodies, 10))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        minrisk.train(table, "class").save(f"{folder}/m")
        with started("-m", "minrisk", "serve", f"{folder}/m") as (process, port):
            rates, sizes = zip(
                *((asyncio.run(rate(port, bodies, 10)), megabytes(process)) for _ in range(6))
            )
    ours = sum(rates) / len(rates)
    print(f"{ours:.0f} requests a second, {ours / empty:.2f} of the empty route's {empty:.0f}")
    print("MB after each ten seconds:", *(f"{size:.0f}" for size in sizes))
