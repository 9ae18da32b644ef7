"""Runs yaq's fake daemons and its client, yaqc, on commands that come as lines of JSON.

In values, {"ndarray": ROWS, "dtype": TYPE} stands for a NumPy array.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

# Imported by name, so that checking this file's types does not need the packages.
numpy = import_module("numpy")
yaqc = import_module("yaqc")

HOST = "127.0.0.1"


def to_python(value: Any) -> Any:
    """Makes the arrays that `value` stands for."""
    if isinstance(value, dict) and "ndarray" in value:
        return numpy.array(value["ndarray"], dtype=value["dtype"])
    return value


def to_json(array: Any) -> Any:
    """Stands in for an array, which JSON lacks."""
    return {"ndarray": array.tolist(), "dtype": array.dtype.str}


def fakes() -> dict[str, metadata.EntryPoint]:
    """The programs of yaqd-fakes, by the names of their protocols."""
    programs = metadata.distribution("yaqd-fakes").entry_points
    return {program.name.removeprefix("yaqd-"): program for program in programs}


class Peer:
    """Each public method is a command."""

    def __init__(self) -> None:
        self.daemons: list[subprocess.Popen[bytes]] = []
        self.client: Any = None

    def kinds(self) -> list[str]:
        """Names the fake daemons."""
        return sorted(fakes())

    def start(self, kind: str, port: int, directory: str) -> None:
        """Starts a fake daemon that keeps its files in `directory`, and waits until it listens."""
        config = Path(directory) / f"{kind}.toml"
        config.write_text(f'[under-test]\nhost = "{HOST}"\nport = {port}\n', encoding="utf-8")
        daemon = subprocess.Popen(
            [sys.executable, "-B", __file__, kind, "--config", str(config)],
            env={**os.environ, "HOME": directory, "XDG_DATA_HOME": directory},
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
        )
        self.daemons.append(daemon)
        while daemon.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    return
            time.sleep(0.02)
        raise RuntimeError(f"{kind} ended with status {daemon.returncode}")

    def connect(self, port: int) -> Any:
        """Connects yaqc, and gives the daemon's traits."""
        self.client = yaqc.Client(port, HOST)
        return self.client.traits

    def call(self, message: str, arguments: list[Any]) -> Any:
        """Calls the method that yaqc has made for a message."""
        return getattr(self.client, message)(*map(to_python, arguments))

    def use_property(self, name: str, arguments: list[Any]) -> Any:
        """Sets a property if there is an argument, and gives its value and its units."""
        found = self.client.properties[name]
        found(*arguments)
        return [found(), found.units()]


def obey(peer: Peer, line: bytes) -> None:
    """Runs one command and prints its result."""
    try:
        command = json.loads(line)
        result = {"ok": getattr(peer, command["command"])(**command["arguments"])}
    except Exception as failure:  # noqa: BLE001 - the test decides what a failure means
        traceback.print_exc()
        result = {"failed": str(failure)}
    print(json.dumps(result, default=to_json), flush=True)


def run_commands() -> None:
    """Commands have their own threads, so that a stuck one cannot keep the process alive."""
    peer = Peer()
    for line in sys.stdin.buffer:
        threading.Thread(target=obey, args=(peer, line)).start()
    os._exit(0)


def end_with_input() -> None:
    """Ends a daemon when the peer that started it has ended."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def run_daemon(kind: str) -> None:
    """Runs a fake daemon, which reads the rest of the command line."""
    threading.Thread(target=end_with_input, daemon=True).start()
    fakes()[kind].load()()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        run_daemon(sys.argv.pop(1))
    else:
        run_commands()
