"""Measure live sessions and the HTTP API: python benchmarks/serving.py DAILYDIALOG [REQUEST_COUNT]

The API is compared with the library and with serving_peer.py. The clients run on the same cores as the server. Each
sends one conversation per request, and waits for the response before it sends the next.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, chain, cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import READAIR_EXECUTABLE, describe_environment, measure_call

from readair.dialog import Tagger
from readair.dialog.formats import load_transcripts
from readair.dialog.splits import select_split

type JsonConversation = list[dict[str, str | None]]
type Payload = tuple[int, bytes]  # The number of turns, and the body of the request.

PEER_SCRIPT_PATH = Path(__file__).with_name("serving_peer.py")
CLIENT_COUNT = 16
# These have more distinct texts than a tagger caches, so a text is evicted before the clients send it again.
CONVERSATION_COUNT = 3200
# Long measurements are reported in intervals, to show any growth of latency or memory.
INTERVAL_COUNT = 5
LIBRARY_RUN_COUNT = 3
SESSION_TURN_COUNT = 10_000
LATENCY_SAMPLE_TURN_COUNT = 2000
SINGLE_CLIENT_REQUEST_COUNT = 1000
PEER_WARMUP_REQUEST_COUNT = 5
PEER_REQUEST_COUNT = 160


class Server(NamedTuple):
    """A server process that listens on 127.0.0.1."""

    port: int
    pid: int


class LoadResult(NamedTuple):
    """The throughput of a load test, the duration of each request in seconds, and the number of turns sent."""

    turns_per_second: float
    latencies: list[float]
    turn_count: int


class LibraryResult(NamedTuple):
    """The throughput and the CPU time of `Tagger.tag_many`."""

    turns_per_second: float
    cpu_seconds_per_turn: float


@contextmanager
def run_server(*command: str | Path) -> Iterator[Server]:
    """Start a server, wait until it logs its address, and terminate it on exit."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                if match := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    yield Server(int(match[1]), process.pid)
                    return
            raise SystemExit(f"The server exited without logging an address: {' '.join(map(str, command))}")
        finally:
            process.terminate()


def cycle_payloads(conversations: Sequence[JsonConversation]) -> Iterator[Payload]:
    """Return an endless iterator of one request for each conversation. All load tests of one server share it."""
    return cycle([(len(turns), json.dumps({"conversations": [turns]}).encode()) for turns in conversations])


async def send_requests(port: int, payloads: Iterator[Payload], client_count: int, request_count: int) -> LoadResult:
    """Send `request_count` requests in total from `client_count` concurrent clients.

    The clients write to raw streams, because an HTTP library would use much of a core that the server needs.
    """
    pending_payloads = islice(payloads, request_count)
    latencies = []
    turn_counts = []

    async def run_client() -> None:
        """Send pending requests over one connection until none is left."""
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for turn_count, body in pending_payloads:
            request_start_time = time.perf_counter()
            request_headers = (
                "POST /v1/dialog/tag HTTP/1.1\r\nHost: localhost\r\n"
                f"Content-Length: {len(body)}\r\nContent-Type: application/json\r\n\r\n"
            )
            writer.write(request_headers.encode() + body)
            response_headers = await reader.readuntil(b"\r\n\r\n")
            if not response_headers.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"Expected status 200, got {response_headers!r}.")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", response_headers)[1]))
            latencies.append(time.perf_counter() - request_start_time)
            turn_counts.append(turn_count)
        writer.close()

    start_time = time.perf_counter()
    await asyncio.gather(*(run_client() for _ in range(client_count)))
    return LoadResult(sum(turn_counts) / (time.perf_counter() - start_time), latencies, sum(turn_counts))


def read_resident_megabytes(pid: int) -> float:
    """Read the resident set size of a process. This requires Linux."""
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def read_cpu_seconds(pid: int) -> float:
    """Read the user and system time of a process. This requires Linux."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks = map(int, fields[11:13])
    return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")


def format_latencies(latencies: Sequence[float]) -> str:
    """Format the median and the 95th percentile of durations in seconds."""
    p50, p95 = 1000 * np.quantile(latencies, [0.5, 0.95])
    return f"p50 {p50:.2f} ms, p95 {p95:.2f} ms"


def benchmark_sessions(conversations: Sequence[JsonConversation]) -> None:
    """Print the latency of a live turn over a long session, as a first turn, and as a deep turn."""
    turns = list(chain.from_iterable(conversations))
    long_session = Tagger().session()
    latencies = [measure_call(long_session.tag, turn) for turn in turns[:SESSION_TURN_COUNT]]
    interval_p95s = [1000 * np.quantile(interval, 0.95) for interval in np.array_split(latencies, INTERVAL_COUNT)]
    print(
        f"live turn, p95 in ms, in {INTERVAL_COUNT} intervals of a session of {SESSION_TURN_COUNT:,} turns:",
        *(f"{p95:.2f}" for p95 in interval_p95s),
    )

    # Both measurements use the same texts, so that only the length of the history differs. Each has its own tagger,
    # whose cache does not have them from the other.
    sample_turns = turns[SESSION_TURN_COUNT : SESSION_TURN_COUNT + LATENCY_SAMPLE_TURN_COUNT]
    tagger = Tagger()
    first_latencies = [measure_call(tagger.session().tag, turn) for turn in sample_turns]
    deep_latencies = [measure_call(long_session.tag, turn) for turn in sample_turns]
    print(f"live turn, first of its session: {format_latencies(first_latencies)}")
    print(f"live turn, after {SESSION_TURN_COUNT:,} or more turns: {format_latencies(deep_latencies)}", flush=True)


def measure_library(conversations: Sequence[JsonConversation], batch_size: int) -> LibraryResult:
    """Tag `batch_size` conversations per call with a new tagger, and return the result of the fastest run."""
    turn_count = sum(map(len, conversations))
    results = []
    for _ in range(LIBRARY_RUN_COUNT):
        tagger = Tagger()
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        for batch in batched(conversations, batch_size, strict=False):
            tagger.tag_many(batch)
        seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
        results.append(LibraryResult(turn_count / seconds, cpu_seconds / turn_count))
    return max(results)


def benchmark_server(conversations: Sequence[JsonConversation], request_count: int, library: LibraryResult) -> float:
    """Print the latency, throughput, CPU time and memory of `readair serve`. Return the last throughput."""
    payloads = cycle_payloads(conversations)
    with run_server(READAIR_EXECUTABLE, "serve", "--port", "0") as server:
        result = asyncio.run(send_requests(server.port, payloads, 1, SINGLE_CLIENT_REQUEST_COUNT))
        print(f"one client: {format_latencies(result.latencies)}")
        for interval_number in range(1, INTERVAL_COUNT + 1):
            start_cpu_seconds = read_cpu_seconds(server.pid)
            result = asyncio.run(send_requests(server.port, payloads, CLIENT_COUNT, request_count // INTERVAL_COUNT))
            cpu_seconds_per_turn = (read_cpu_seconds(server.pid) - start_cpu_seconds) / result.turn_count
            print(
                f"{CLIENT_COUNT} clients, interval {interval_number}: {result.turns_per_second:,.0f} turns per second, "
                f"{result.turns_per_second / library.turns_per_second:.0%} of the library's; "
                f"{1e6 * cpu_seconds_per_turn:.0f} µs of CPU per turn, "
                f"{library.cpu_seconds_per_turn / cpu_seconds_per_turn:.0%} of the library's turns per CPU second; "
                f"{read_resident_megabytes(server.pid):.0f} MB",
                flush=True,
            )
    return result.turns_per_second


def measure_peer_throughput(conversations: Sequence[JsonConversation]) -> float:
    """Return the turns per second of the peer server."""
    payloads = cycle_payloads(conversations)
    with run_server(sys.executable, PEER_SCRIPT_PATH) as server:
        asyncio.run(send_requests(server.port, payloads, 1, PEER_WARMUP_REQUEST_COUNT))
        return asyncio.run(send_requests(server.port, payloads, CLIENT_COUNT, PEER_REQUEST_COUNT)).turns_per_second


def main() -> None:
    """Run every serving benchmark on the first dialogues of DailyDialog."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dailydialog", help="its directory, or the name dailydialog after `readair data get`")
    parser.add_argument("request_count", type=int, nargs="?", default=50_000, help="default: %(default)s")
    arguments = parser.parse_args()

    print(describe_environment("fastapi", "uvicorn", "transformers"))
    conversations = [
        [{"speaker": turn.speaker, "text": turn.text} for turn in turns]
        for turns in select_split(load_transcripts(arguments.dailydialog), "train")[:CONVERSATION_COUNT]
    ]
    library = measure_library(conversations, len(conversations))
    # The server never has more conversations than clients, so this is the bound that batching can reach.
    small_batches = measure_library(conversations, CLIENT_COUNT)
    for name, result in (("library", library), (f"library, {CLIENT_COUNT} conversations per call", small_batches)):
        cpu_microseconds = 1e6 * result.cpu_seconds_per_turn
        print(f"{name}: {result.turns_per_second:,.0f} turns per second, {cpu_microseconds:.0f} µs of CPU per turn")
    benchmark_sessions(conversations)
    throughput = benchmark_server(conversations, arguments.request_count, library)
    peer_throughput = measure_peer_throughput(conversations)
    print(
        f"FastAPI with the transformers pipeline: {peer_throughput:,.0f} turns per second; "
        f"readair is {throughput / peer_throughput:.0f} times as fast"
    )


if __name__ == "__main__":
    main()
