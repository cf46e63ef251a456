CREATE TABLE sagamill_outbox (
    id         integer PRIMARY KEY AUTOINCREMENT,
    topic      text NOT NULL,
    key        text NOT NULL,
    type       text NOT NULL,
    data       text NOT NULL,
    subject    text,
    headers    text NOT NULL DEFAULT '{}',
    message_id text NOT NULL DEFAULT (lower(hex(randomblob(16)))),
    created_at bigint NOT NULL DEFAULT (CAST(unixepoch('subsec') * 1000 AS integer)),
    source     text,
    sequence   bigint,
    is_event   boolean NOT NULL DEFAULT true,
    run        uuid,
    shard      bigint NOT NULL DEFAULT 0,
    due_at     bigint NOT NULL DEFAULT 0
);
CREATE INDEX sagamill_outbox_by_topic ON sagamill_outbox (topic, id);
