"""Drops packets without a word to either end. Only for use inside the run's network namespace."""

from collections.abc import Iterable

from harness.process import output

RULES = """
table ip chaos {
    set ports { type inet_service; }
    set addresses { type ipv4_addr; }
    set connections { type ipv4_addr . inet_service; }
    chain input {
        type filter hook input priority 0;
        tcp sport @ports drop;
        tcp dport @ports drop;
        ip saddr @addresses drop;
        ip daddr @addresses drop;
        ip saddr . tcp sport @connections drop;
        ip daddr . tcp dport @connections drop;
    }
}
"""


def install() -> None:
    output(["nft", RULES])


def cut_off(address: str, ports: list[int]) -> None:
    output(["nft", _change("add", addresses=[address], ports=ports)])


def reconnect(address: str, ports: list[int]) -> None:
    output(["nft", _change("delete", addresses=[address], ports=ports)])


def silence_connections(address: str, port: int) -> int:
    """Those that are open from an address to a port, for good. New ones work. Returns how many."""
    found = output(["ss", "-Htn", "state", "established", "src", address, "dport", f":{port}"])
    ends = [line.split()[2].replace(":", " . ") for line in found.splitlines()]
    output(["nft", _change("add", connections=ends)])
    return len(ends)


def _change(verb: str, **sets: Iterable[object]) -> str:
    return "".join(
        f"{verb} element ip chaos {name} {{ {element} }};"
        for name, elements in sets.items()
        for element in elements
    )
