-- Messages that are committed and not yet acknowledged by their receiver.
CREATE TABLE sagamill_outbox (
    id         bigint GENERATED ALWAYS AS IDENTITY,
    topic      text COLLATE "C" NOT NULL,
    key        text NOT NULL,
    type       text NOT NULL,
    data       text NOT NULL,
    subject    text,
    headers    text NOT NULL DEFAULT '{}',
    message_id text NOT NULL DEFAULT gen_random_uuid()::text,
    created_at bigint NOT NULL DEFAULT (extract(epoch FROM clock_timestamp()) * 1000)::bigint,
    source     text,
    sequence   bigint,
    is_event   boolean NOT NULL DEFAULT true,
    run        uuid,
    shard      bigint NOT NULL DEFAULT 0,
    due_at     bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (topic, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);

-- Publishes an event when, and only if, the calling transaction commits.
CREATE FUNCTION sagamill_publish(
    topic text, key text, type text, data text, subject text DEFAULT NULL, headers text DEFAULT '{}'
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF topic !~ '^[A-Za-z0-9._-]{1,249}$' THEN
        RAISE EXCEPTION 'sagamill_publish: "%" is not a legal Kafka topic name', topic;
    ELSIF octet_length(data) > 524288 THEN
        RAISE EXCEPTION 'sagamill_publish: the data is over the limit of 512 KiB';
    ELSIF octet_length(key) > 512 OR octet_length(subject) > 512 THEN
        RAISE EXCEPTION 'sagamill_publish: the key or subject is over the limit of 512 bytes';
    END IF;
    INSERT INTO sagamill_outbox (topic, key, type, data, subject, headers)
    VALUES (topic, key, type, data::json::text, subject, headers::json::text);
END
$$;
