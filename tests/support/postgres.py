"""A real PostgreSQL server in a scratch folder."""

import contextlib
import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.loopback import free_port


def query(url, sql):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


class Server:
    def __init__(self, folder):
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        assert initdb, "PostgreSQL is not installed. On Debian: apt-get install postgresql"
        self.programs, self.folder, self.port = Path(initdb).resolve().parent, folder, free_port()
        self._names, self._account = itertools.count(), {}
        if not os.geteuid():  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.run("initdb", "--no-sync", "--username=relay", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8")

    def run(self, program, *arguments):
        env = {"PGDATA": f"{self.folder}/data", "PATH": "/usr/bin:/bin"}
        options = {"env": env, "cwd": self.folder, "check": True, "stdout": subprocess.DEVNULL}
        subprocess.run([self.programs / program, *arguments], **options, **self._account)

    def start(self):
        options = f"-p {self.port} -k {self.folder} -c listen_addresses=127.0.0.1"
        self.run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def crash(self):
        self.run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, database="postgres"):
        return f"postgresql://relay@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"relay{next(self._names)}"
        query(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)


@contextlib.contextmanager
def running_server():
    with tempfile.TemporaryDirectory(prefix="relay-pg-") as folder:
        (server := Server(folder)).start()
        try:
            yield server
        finally:
            server.crash()
