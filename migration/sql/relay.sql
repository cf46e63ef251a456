-- The last sequence given out in each event stream. The source is random, so a row that is
-- deleted starts a new stream instead of repeating an old one's numbers.
CREATE TABLE sagamill_streams (
    topic    text COLLATE "C" NOT NULL,
    key      text COLLATE "C" NOT NULL,
    source   text NOT NULL,
    sequence bigint NOT NULL,
    -- Rounded up to the hour, so that most updates leave its index alone.
    used_at  bigint NOT NULL,
    PRIMARY KEY (topic, key)
);
CREATE INDEX sagamill_streams_by_use ON sagamill_streams (used_at);

-- Events given to the embedded broker, which forgets them when it stops. Empty in production.
CREATE TABLE sagamill_outbox_kept AS SELECT * FROM sagamill_outbox WHERE false;

-- Which process relays. Only speed depends on it.
CREATE TABLE sagamill_leases (
    name       text PRIMARY KEY,
    holder     uuid NOT NULL,
    expires_at bigint NOT NULL
);

-- Messages that could not be read, applied or sent.
CREATE TABLE sagamill_parked (
    id        uuid PRIMARY KEY,
    consumer  text NOT NULL,
    kind      text NOT NULL CHECK (kind IN ('reply', 'command', 'event', 'outgoing')),
    topic     text NOT NULL,
    key       bytea NOT NULL,
    headers   text NOT NULL,
    value     bytea NOT NULL,
    error     text NOT NULL,
    parked_at bigint NOT NULL,
    replay    boolean NOT NULL DEFAULT false
);
CREATE INDEX sagamill_parked_by_time ON sagamill_parked (parked_at, id);
CREATE INDEX sagamill_parked_to_replay ON sagamill_parked (consumer) WHERE replay;
