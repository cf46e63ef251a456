-- Facts fixed for the life of the database, such as the number of shards.
CREATE TABLE sagamill_meta (
    name  text PRIMARY KEY,
    value text NOT NULL
);

CREATE TABLE sagamill_definitions (
    version   text PRIMARY KEY,
    saga      text NOT NULL,
    source    text NOT NULL,
    loaded_at bigint NOT NULL
);

CREATE TABLE sagamill_keys (
    key      text COLLATE "C" PRIMARY KEY,
    -- How many runs ever joined the key's queue, and how many of them are not final.
    accepted bigint NOT NULL,
    open     bigint NOT NULL,
    -- The command counters that the last holder left.
    streams  text,
    used_at  bigint NOT NULL
);

CREATE TABLE sagamill_runs (
    id          uuid PRIMARY KEY,
    -- Every write checks and raises this.
    revision    bigint NOT NULL,
    place       bigint NOT NULL,
    shard       bigint NOT NULL,
    started_at  bigint NOT NULL,
    ended_at    bigint,
    -- No later than the run's next deadline.
    wake_at     bigint,
    token       uuid,
    saga        text COLLATE "C" NOT NULL,
    version     text NOT NULL,
    key         text COLLATE "C" NOT NULL,
    status      text COLLATE "C" NOT NULL,
    traceparent text,
    -- The key's command counters when this run took it. Null until then.
    streams     text,
    reason      text,
    state       text NOT NULL
);
CREATE INDEX sagamill_runs_by_key ON sagamill_runs (key, id);
CREATE INDEX sagamill_runs_by_status ON sagamill_runs (saga, status, id);
CREATE INDEX sagamill_runs_by_wake ON sagamill_runs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX sagamill_runs_in_queue ON sagamill_runs (key, place) WHERE streams IS NULL AND ended_at IS NULL;

-- Idempotency keys, by a hash of the saga and the key.
CREATE TABLE sagamill_starts (
    token uuid PRIMARY KEY,
    run   uuid NOT NULL,
    body  uuid NOT NULL
);

-- Every input that a run accepted, with what it led to. This is also the run's history.
CREATE TABLE sagamill_inbox (
    run      uuid NOT NULL,
    position bigint NOT NULL,
    at       bigint NOT NULL,
    -- The commit that wrote the row, by which a commit in doubt is recognised.
    batch    bigint NOT NULL,
    entries  text NOT NULL,
    slot     text,
    data     text,
    PRIMARY KEY (run, position)
);

CREATE INDEX sagamill_outbox_by_run ON sagamill_outbox (run) WHERE run IS NOT NULL;

-- Events that a wait may ask for, and the runs that ask. `signal` hashes a type and a subject.
CREATE TABLE sagamill_events (
    signal      uuid NOT NULL,
    id          uuid NOT NULL,
    -- Null for an event that came over HTTP, which matches a wait on any topic.
    topic       text,
    received_at bigint NOT NULL,
    data        text NOT NULL,
    PRIMARY KEY (signal, id)
);
CREATE INDEX sagamill_events_by_time ON sagamill_events (received_at);

CREATE TABLE sagamill_waits (
    signal uuid NOT NULL,
    run    uuid NOT NULL,
    task   bigint NOT NULL,
    PRIMARY KEY (signal, run, task)
);

-- Which events the orchestrator reads, for whom, and from when.
CREATE TABLE sagamill_subscriptions (
    saga       text NOT NULL,
    topic      text NOT NULL,
    event      text NOT NULL,
    is_trigger boolean NOT NULL,
    consumer   text NOT NULL,
    since      bigint NOT NULL,
    version    text NOT NULL,
    PRIMARY KEY (saga, topic, event, is_trigger)
);

-- Runs by saga and status. Each node adds to a slot of its own, and the slots sum to the count.
CREATE TABLE sagamill_counts (
    saga    text COLLATE "C" NOT NULL,
    status  text COLLATE "C" NOT NULL,
    slot    bigint NOT NULL,
    runs    bigint NOT NULL,
    -- Only ever rises, so rates can be read from it while old runs are pruned. Exact for final statuses.
    arrived bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (saga, status, slot)
);
