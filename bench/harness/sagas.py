"""Variations on sagas/benchmark.yaml, as JSON, which is also YAML."""

from .workload import Json

PARTICIPANTS = ("seats", "accounts", "ranking")


def command(number: int = 0, **fields: object) -> Json:
    return {
        "step": f"step_{number}",
        "participant": PARTICIPANTS[number % len(PARTICIPANTS)],
        "action": f"Do{number}",
        "compensation": f"Undo{number}",
        "stand_in": {"reply": {"ok": True}},
    } | fields


def commands(count: int, **last: object) -> list[Json]:
    """The last is rejected when the input asks for that."""
    stand_in = {"reply": {"ok": True}, "reject_when": "${data.reject}"}
    return [*map(command, range(count - 1)), command(count - 1, stand_in=stand_in, **last)]


def saga(steps: list[Json], **fields: object) -> Json:
    return {"saga": "benchmark", "key": "player/${input.playerId}", "steps": steps} | fields
