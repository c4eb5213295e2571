"""A PostgreSQL server of the tests' own, on 127.0.0.1."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from glob import glob
from itertools import count
from pathlib import Path

from support import unavailable


class Server:
    def __init__(self, programs, folder):
        self._programs, self._folder, self._numbers = programs, folder, count()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]

    def run(self, program, *arguments):
        user = "postgres" if os.getuid() == 0 else None  # It refuses to run as root.
        command = [self._programs / program, "-D", self._folder, *arguments]
        subprocess.run(command, user=user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def control(self, action):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -F"
        self.run("pg_ctl", action, "-w", "-m", "fast", "-o", options, "-l", f"{self._folder}/log")

    def new_database(self):
        import psycopg

        url, name = f"postgresql://fixir:secret@127.0.0.1:{self._port}", f"d{next(self._numbers)}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"


@contextmanager
def postgres_server():
    found = shutil.which("initdb") or max(glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if found is None:
        unavailable("this needs PostgreSQL's `initdb`")
    with tempfile.TemporaryDirectory() as folder:
        if os.getuid() == 0:
            shutil.chown(folder, "postgres")
        server = Server(Path(found).parent, folder)
        server.run("initdb", "-U", "fixir", "-A", "trust", "-E", "UTF8", "--no-sync")
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop")
