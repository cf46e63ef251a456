"""Three Kafka brokers in KRaft mode, each of them also a controller."""

import json
import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.checks import require
from harness.process import output
from harness.stage import new_port

from .member import Member, has_logged

JVM = [
    *("-Xms128m", "-Xmx384m", "-XX:+UseSerialGC", "-XX:+ExitOnOutOfMemoryError"),
    # Brokers start again and again, and the second compiler would cost more than it saves.
    *("-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true"),
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]

PROPERTIES = """
process.roles=broker,controller
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
auto.create.topics.enable=false
default.replication.factor=3
min.insync.replicas=2
offsets.topic.num.partitions=4
offsets.topic.replication.factor=3
transaction.state.log.num.partitions=4
group.initial.rebalance.delay.ms=0

# A fault of a few seconds is enough to move leaders.
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=3000
replica.lag.time.max.ms=5000
replica.fetch.backoff.ms=200

num.network.threads=1
num.io.threads=2
background.threads=2
log.cleaner.dedupe.buffer.size=8388608
log.index.size.max.bytes=1048576
"""

DELETE_TOPICS = 20


@dataclass(frozen=True, slots=True)
class Event:
    key: str
    id: str
    type: str
    source: str
    sequence: int


class Kafka:
    def __init__(self, data: Path, logs: Path) -> None:
        ports = {number: [new_port(), new_port()] for number in (1, 2, 3)}
        voters = ",".join(f"{number}@127.0.0.1:{own[1]}" for number, own in ports.items())
        self.bootstrap = ",".join(f"127.0.0.1:{own[0]}" for own in ports.values())
        jars = os.environ["CHAOS_KAFKA_JARS"]
        java = ["java", "-cp", f"{jars}/*", f"-Djava.io.tmpdir={data}", *JVM]
        data.mkdir()

        def create(number: int) -> Member:
            name, (port, controller) = f"broker-{number}", ports[number]
            file = data / f"{name}.properties"
            file.write_text(
                f"node.id={number}\nlog.dirs={data / name}\ncontroller.quorum.voters={voters}\n"
                f"listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}\n"
                f"advertised.listeners=PLAINTEXT://127.0.0.1:{port}\n{PROPERTIES}"
            )
            cluster = ["--config", str(file), "--cluster-id", "c2FnYW1pbGwtY2x1c3Rlcg"]
            output([*java, "kafka.tools.StorageTool", "format", *cluster])
            command = [*java, "kafka.Kafka", str(file)]
            return Member(name, command, {}, ports[number], logs, has_logged("Server started"))

        with ThreadPoolExecutor() as pool:
            self.brokers = list(pool.map(create, ports))

    def topics(self, namespace: str) -> list[str]:
        found = json.loads(output(["kcat", "-LJ", "-m", "30", "-b", self.bootstrap]))["topics"]
        return [it["topic"] for it in found if it["topic"].startswith(f"{namespace}.")]

    def events(self, topic: str) -> list[Event]:
        """All that a topic holds, each partition's in order."""
        tuning = ["-X", "fetch.wait.max.ms=10", "-X", "queued.min.messages=1000000"]
        read = ["kcat", "-Ceq", "-m", "30", *tuning, "-b", self.bootstrap, "-t", topic]
        return [_event(line) for line in output([*read, "-f", "%k %h\\n"]).splitlines()]

    def delete(self, topics: list[str]) -> None:
        """By the wire protocol's version 1, since kcat cannot and Kafka's tools are not fetched."""
        names = b"".join(struct.pack(">h", len(name)) + name.encode() for name in topics)
        header = struct.pack(">hhih", DELETE_TOPICS, 1, 0, -1)
        request = header + struct.pack(">i", len(topics)) + names + struct.pack(">i", 30_000)
        broker = socket.create_connection(("127.0.0.1", self.brokers[0].port), timeout=60)
        with broker, broker.makefile("rb") as answer:
            broker.sendall(struct.pack(">i", len(request)) + request)
            _size, _request, _throttle, count = struct.unpack(">iiii", answer.read(16))
            for _ in range(count):
                name = answer.read(int.from_bytes(answer.read(2))).decode()
                error = int.from_bytes(answer.read(2))
                require(error == 0, f"Kafka refused to delete {name} with error {error}")


def _event(line: str) -> Event:
    key, _, text = line.partition(" ")
    headers = dict(pair.split("=", 1) for pair in text.split(","))
    names = headers["ce_id"], headers["ce_type"], headers["ce_source"]
    return Event(key, *names, int(headers["ce_sequence"]))
