-- Keeps a message that cannot be read or applied. Needs the tables of relay.sql.
-- `kind` is 'command' or 'event', and `headers` is a JSON object of strings.
CREATE FUNCTION sagamill_park(
    consumer text, kind text, topic text, key bytea, headers text, value bytea, error text
) RETURNS void LANGUAGE sql AS $$
    INSERT INTO sagamill_parked (id, consumer, kind, topic, key, headers, value, error, parked_at)
    VALUES (
        -- The same record always gets the same id, so parking it again only refreshes its error.
        encode(substr(sha256(convert_to(ROW(consumer, topic, key, headers, value)::text, 'UTF8')), 1, 16), 'hex')::uuid,
        consumer, kind, topic, coalesce(key, ''), headers, coalesce(value, ''), left(error, 2048),
        extract(epoch FROM clock_timestamp()) * 1000
    )
    ON CONFLICT (id) DO UPDATE SET error = excluded.error, replay = false
$$;
