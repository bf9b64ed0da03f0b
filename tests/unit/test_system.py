"""Linux's ways of asking about processes and the portable ones give the same answers."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from runtimes import system
from tests.support.loopback import until
from tests.support.terminal import open_terminal


@pytest.fixture(autouse=True, params=["linux", "portable"])
def way(request, monkeypatch):
    monkeypatch.setattr(system, "IS_LINUX", request.param == "linux")


async def test_a_process_is_alive_until_it_has_ended_even_if_nobody_has_reaped_it():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        identity = system.identity_of(process.pid)
        assert system.is_alive(identity)
        process.kill()
        await until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_ZOMBIE)
        assert not system.is_alive(identity)


def test_another_process_with_the_same_pid_is_not_taken_for_it():
    assert not system.is_alive(f"{os.getpid()}.1")


async def test_a_program_in_a_terminal_is_interactive_and_in_the_foreground(tmp_path):
    script = "echo $$ > pid; echo ready; exec cat"
    async with open_terminal("/bin/sh", "-c", script, cwd=tmp_path, env={"PATH": "/usr/bin:/bin"}) as terminal:
        await terminal.shows("ready")
        pid = int((tmp_path / "pid").read_text())
        await until(lambda: system.title_of(psutil.Process(pid)) == "cat")
        assert (system.is_interactive(pid), system.is_in_the_background(pid)) == (True, False)


def test_a_program_without_a_terminal_is_not_interactive():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as process:
        assert not system.is_interactive(process.pid)


def test_the_executable_is_the_real_file():
    assert system.executable_of(os.getpid()) == Path(sys.executable).resolve()


def test_a_socket_with_a_long_path_can_be_reached_and_names_its_caller(tmp_path):
    (folder := tmp_path / ("long" * 30)).mkdir()
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as caller:
        with system.short_address(folder / "a.sock") as address:
            listener.bind(address)
        listener.listen()
        with system.short_address(folder / "a.sock") as address:
            caller.connect(address)
        with listener.accept()[0] as connection:
            assert system.peer_of(connection) == os.getpid()


def test_an_open_file_is_known_by_its_real_path(tmp_path):
    (tmp_path / "real").write_text("text")
    (tmp_path / "link").symlink_to("real")
    with (tmp_path / "link").open() as file:
        assert system.path_of_open_file(file.fileno()) == tmp_path.resolve() / "real"
