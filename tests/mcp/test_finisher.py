"""What is asked of Windows. test_stdio.py sees a real finisher outlive its server, on POSIX."""

import subprocess

import pytest

from tronplan.mcp.finisher import start_detached

LEAVES_THE_JOB, OWN_GROUP_AND_CONSOLE = 0x0100_0000, 0x0800_0200


@pytest.mark.parametrize("may_leave", [True, False])
def test_on_windows_one_process_starts_and_leaves_the_clients_job_if_it_may(monkeypatch, may_leave):
    started = []

    def popen(command, *, creationflags):
        if creationflags & LEAVES_THE_JOB and not may_leave:
            raise PermissionError("Access is denied")
        started.append(creationflags)

    monkeypatch.setattr(subprocess, "Popen", popen)
    start_detached(["finisher"], "win32")
    assert started == [OWN_GROUP_AND_CONSOLE | LEAVES_THE_JOB * may_leave]
