"""Signalling another process as its user would: on Windows, with keys in its console."""

import os
import signal
import subprocess
import sys

WINDOWS = os.name == "nt"
HANG_UP = signal.SIGBREAK if WINDOWS else signal.SIGHUP
#: The `creationflags` of a process that is to be signalled: a console that the tests do not share.
OWN_CONSOLE = subprocess.CREATE_NO_WINDOW if WINDOWS else 0

_PRESS = """
import ctypes, signal, sys, time
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1]))
heard = []
for number in (signal.SIGINT, signal.SIGBREAK):
    signal.signal(number, lambda *_: heard.append(True))
key = int(sys.argv[2])
if not kernel.GenerateConsoleCtrlEvent(key, 0):
    # Wine's console has no Ctrl-Break. Start the thread that Windows would in each process.
    members, routine = (ctypes.c_uint32 * 64)(), ctypes.windll.kernelbase.CtrlRoutine
    for member in members[: kernel.GetConsoleProcessList(members, 64)]:
        process = kernel.OpenProcess(0x1FFFFF, False, member)
        assert kernel.CreateRemoteThread(process, None, 0, routine, key, 0, None)
while not heard:
    time.sleep(0.01)
"""

if WINDOWS:
    import ctypes

    # Whatever started the tests may have turned Ctrl-C off, and our children would inherit that.
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)


def send(process, number):
    """On Windows only SIGINT (Ctrl-C) and `HANG_UP` (Ctrl-Break) can be sent."""
    if not WINDOWS:
        process.send_signal(number)
        return
    key = {signal.SIGINT: signal.CTRL_C_EVENT, HANG_UP: signal.CTRL_BREAK_EVENT}[number]
    subprocess.run(
        [sys.executable, "-c", _PRESS, str(process.pid), str(int(key))], check=True, timeout=300
    )
