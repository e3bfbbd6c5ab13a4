"""A real PostgreSQL on loopback. It refuses to run as root, so root runs it as `nobody`."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.rigs.control_plane import free_port, wait_for


@contextmanager
def postgres():
    """Gives the address of an empty database."""
    folder, port = Path(tempfile.mkdtemp(prefix="evenkeel-postgres-")), free_port()
    options = {"cwd": folder, "env": {"PATH": os.environ["PATH"]}}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    url = f"postgresql://evenkeel:unchecked-password@127.0.0.1:{port}/postgres"

    def is_up():
        assert process.poll() is None, (folder / "log").read_text()
        try:
            psycopg.connect(url).close()
        except psycopg.OperationalError:
            return False
        return True

    try:
        create = ["initdb", "-D", "data", "-U", "evenkeel", "--auth=trust", "--no-sync", "-E", "UTF8"]
        made = subprocess.run(create, capture_output=True, text=True, **options)
        assert made.returncode == 0, made.stderr
        with (folder / "log").open("wb") as log:
            command = ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
            process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        try:
            wait_for(is_up, "PostgreSQL to start")
            yield url
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()
    finally:
        shutil.rmtree(folder)
