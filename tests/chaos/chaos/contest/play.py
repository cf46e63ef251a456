"""The load: whole competitions, from the race for seats to the results."""

import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from harness.checks import require

from ..clients import Accepted, Client
from ..rig.http import Answer

SEED_MONEY, TRADES = 100_000, 30
SYMBOL, PRICES = "ACME", (100, 130, 170)
REGISTER, CANCEL = "registration", "cancellation"
# What one user asks for without waiting in between, and how often.
SCRIPTS = {
    (REGISTER,): 10,
    (REGISTER, CANCEL): 3,
    (REGISTER, CANCEL, REGISTER): 4,
    (REGISTER, REGISTER): 1,
    (CANCEL, REGISTER): 1,
}


@dataclass
class Purse:
    """An account as its trades' answers have it."""

    cash: int = SEED_MONEY
    shares: int = 0
    # The shares of a last trade that may or may not have been made.
    in_doubt: int = 0


@dataclass
class Play:
    competition_port: int
    asset_port: int
    users: int
    purses: dict[tuple[str, str], Purse] = field(default_factory=dict)
    fills: list[int] = field(default_factory=list)

    def host(self, client: Client) -> None:
        dice, stopping = client.random, client.crowd.stopping
        cup = f"cup-{uuid.UUID(int=dice.getrandbits(128)).hex[:12]}"
        ending = dice.choice(["assets", "assets", "board", "twice", "by itself", "never"])
        self._create(client, cup, timedelta(seconds=20 if ending == "by itself" else 86_400))
        entries = self._race(client, cup)
        # The last few are still under way when play starts.
        client.await_end(entries[-len(entries) // 8])
        if stopping.is_set() or not self._start(client, cup):
            return
        for entry in entries[-5:]:
            client.await_end(entry)
        for _ in range(TRADES):
            # The first users are the likeliest to have a seat.
            self._trade(client, cup, f"user-{dice.randrange(self.users // 4)}")
        self.move_price(client)
        sources = {"twice": ["assets", "board"], "by itself": [], "never": []}.get(ending, [ending])
        for source in sources:
            client.start("finalization", {"competition_id": cup, "source": source})

    def move_price(self, client: Client) -> None:
        price = {SYMBOL: client.random.choice(PRICES)}
        answer = self._post(client, self.asset_port, "/prices", price)
        require(answer.status == 200, f"setting a price: {answer}")

    def _create(self, client: Client, cup: str, length: timedelta) -> None:
        now = datetime.now(UTC)
        new = {
            "id": cup,
            "name": cup,
            "seed_money": SEED_MONEY,
            "max_entrants": self.users // 3,
            "starts_at": now.isoformat(),
            "ends_at": (now + length).isoformat(),
            "registration_closes_at": (now + timedelta(days=1)).isoformat(),
        }
        answer = self._post(client, self.competition_port, "/competitions", new)
        require(answer.status == 201 or answer.body["code"] == "id_taken", f"{cup}: {answer}")

    def _race(self, client: Client, cup: str) -> list[Accepted]:
        entries = []
        scripts = client.random.choices(list(SCRIPTS), list(SCRIPTS.values()), k=self.users)
        for number, script in enumerate(scripts):
            for saga in script:
                body = {"competition_id": cup, "user_id": f"user-{number}"}
                body |= {"nickname": f"N{number}"} if saga == REGISTER else {}
                entries.append(client.start(saga, body, wait=client.random.random() < 0.02))
            if client.crowd.stopping.is_set():
                break
        return entries

    def _start(self, client: Client, cup: str) -> bool:
        answer = self._post(client, self.competition_port, f"/competitions/{cup}/start", {})
        code = "started" if answer.status == 200 else answer.body["code"]
        require(code in ("started", "not_preparing", "too_few_entrants"), f"{cup}: {answer}")
        return code != "too_few_entrants"

    def _trade(self, client: Client, cup: str, user: str) -> None:
        """A trade that is sent twice is made twice, so one without an answer is a user's last."""
        purse, quantity = self.purses.setdefault((cup, user), Purse()), client.random.randint(1, 20)
        if purse.in_doubt:
            return
        side, bought = ("sell", -quantity) if purse.shares >= quantity else ("buy", quantity)
        order = {"side": side, "symbol": SYMBOL, "quantity": quantity}
        answer = client.ask(self.asset_port, f"/competitions/{cup}/accounts/{user}/trades", order)
        if answer is None or answer.status >= 500:
            purse.in_doubt = bought
        elif answer.status == 200:
            purse.cash -= bought * answer.body["price"]
            purse.shares += bought
            self.fills.append(bought)
        elif answer.body["code"] == "market_closed":
            # The news of the start may be on its way.
            time.sleep(0.1)

    @staticmethod
    def _post(client: Client, port: int, path: str, body: object) -> Answer:
        return client.insist(path, lambda: client.ask(port, path, body))
