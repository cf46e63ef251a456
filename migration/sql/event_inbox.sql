-- The last sequence applied from each stream.
CREATE TABLE sagamill_event_cursors (
    consumer text COLLATE "C" NOT NULL,
    source   text COLLATE "C" NOT NULL,
    sequence bigint NOT NULL,
    PRIMARY KEY (consumer, source)
);

-- Events that came before their turn.
CREATE TABLE sagamill_events_held (
    consumer text COLLATE "C" NOT NULL,
    source   text COLLATE "C" NOT NULL,
    sequence bigint NOT NULL,
    topic    text NOT NULL,
    key      bytea NOT NULL,
    headers  text NOT NULL,
    value    bytea NOT NULL,
    held_at  bigint NOT NULL,
    PRIMARY KEY (consumer, source, sequence)
);

-- Gaps that were given up on. An event from one is parked, not taken for a repeat.
CREATE TABLE sagamill_event_gaps (
    consumer       text COLLATE "C" NOT NULL,
    source         text COLLATE "C" NOT NULL,
    first_sequence bigint NOT NULL,
    last_sequence  bigint NOT NULL,
    PRIMARY KEY (consumer, source, first_sequence)
);

-- Events from sources without sequences, by a hash of their source and id.
CREATE TABLE sagamill_events_seen (
    consumer text COLLATE "C" NOT NULL,
    event    uuid NOT NULL,
    seen_at  bigint NOT NULL,
    PRIMARY KEY (consumer, event)
);
