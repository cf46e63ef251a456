"""CPU time and memory of a process with its descendants, from /proc."""

import os
import re
from contextlib import suppress
from pathlib import Path

TICKS = os.sysconf("SC_CLK_TCK")
Gone = (FileNotFoundError, ProcessLookupError)


def _stat(pid: int) -> list[str]:
    """The fields after the name, which may hold spaces. Field 3 of proc(5) is first."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def family(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(*Gone):
            children.setdefault(int(_stat(int(entry.name))[1]), []).append(int(entry.name))
    found = [root]
    for pid in found:
        found += children.get(pid, [])
    return found


def cpu_seconds(root: int) -> float:
    """User and system time, including that of children that have ended."""
    ticks = 0
    for pid in family(root):
        with suppress(*Gone):
            ticks += sum(map(int, _stat(pid)[11:15]))
    return ticks / TICKS


def machine_cpu_seconds() -> float:
    """All time that was not idle, including what a hypervisor took."""
    fields = Path("/proc/stat").read_text().split()[1:9]
    user, nice, system, _idle, _iowait, irq, softirq, steal = map(int, fields)
    return (user + nice + system + irq + softirq + steal) / TICKS


def memory_mb(root: int) -> float:
    """One process's peak. Several share pages, so theirs is the proportional size right now."""
    pids = family(root)
    file, field = ("status", "VmHWM") if len(pids) == 1 else ("smaps_rollup", "Pss")
    kibibytes = 0
    for pid in pids:
        with suppress(*Gone):
            found = re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)
            kibibytes += int(found[1]) if found else 0
    return kibibytes * 1024 / 1e6


def folder_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total
