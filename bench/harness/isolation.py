"""A network namespace with nothing but loopback, for a command and all that it starts."""

import os
import resource
import signal
import sys
from collections.abc import Callable

from .process import output

ISOLATED = "SAGAMILL_BENCH_ISOLATED"


def enter(prepare: Callable[[], None]) -> None:
    """Prepares while there is still a network, and starts this command again inside."""
    if ISOLATED not in os.environ:
        prepare()
        user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
        up = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        settings = {ISOLATED: "1", "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
        command = ["unshare", *user, "--net", "--ipc", *up, *sys.orig_argv]
        os.execvpe("unshare", command, os.environ | settings)
    if len(output(["ip", "-oneline", "link", "show", "up"]).splitlines()) != 1:
        sys.exit("The network namespace has more than loopback.")

    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for ending in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
