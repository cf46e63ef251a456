-- The event inbox's rules, for a service in any language. Needs the tables of event_inbox.sql,
-- and park.sql. Call sagamill_event_admit and sagamill_event_next in the handler's transaction.

-- Locks a stream, and returns the last sequence that was applied from it.
CREATE FUNCTION sagamill_event_lock(consumer text, source text) RETURNS bigint LANGUAGE sql AS $$
    INSERT INTO sagamill_event_cursors AS c (consumer, source, sequence) VALUES ($1, $2, 0)
    ON CONFLICT (consumer, source) DO UPDATE SET sequence = c.sequence
    RETURNING c.sequence
$$;

-- Remembers an event that no cursor accounts for. True the first time.
CREATE FUNCTION sagamill_event_is_new(consumer text, source text, id text)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO sagamill_events_seen (consumer, event, seen_at) VALUES (
        consumer,
        encode(substr(sha256(convert_to(ROW(source, id)::text, 'UTF8')), 1, 16), 'hex')::uuid,
        extract(epoch FROM clock_timestamp()) * 1000
    ) ON CONFLICT DO NOTHING;
    RETURN FOUND;
END
$$;

-- True if the record is to be applied now. Otherwise it was a repeat, is held, or is parked.
-- `headers` is a JSON object of strings.
CREATE FUNCTION sagamill_event_admit(consumer text, topic text, key bytea, headers text, value bytea)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    -- PostgreSQL reads no JSON that spells a NUL.
    fields json := replace(headers, '\u0000', '\ufffd');
    stream text := fields ->> 'ce_source';
    number bigint := substring(fields ->> 'ce_sequence' FROM '^0*([1-9][0-9]{0,17})$');
    applied bigint;
    flaw text;
BEGIN
    IF stream IS NULL OR octet_length(stream) NOT BETWEEN 1 AND 512 THEN
        flaw := 'the header ce_source should be 1 to 512 bytes of text';
    ELSIF stream NOT LIKE 'sagamill:%' THEN
        IF fields ->> 'ce_id' <> '' THEN
            RETURN sagamill_event_is_new(consumer, stream, fields ->> 'ce_id');
        END IF;
        flaw := 'the header ce_id is missing';
    ELSIF number IS NULL THEN
        flaw := 'the header ce_sequence should be a whole number from 1';
    ELSE
        applied := sagamill_event_lock(consumer, stream);
        IF number = applied + 1 THEN
            UPDATE sagamill_event_cursors AS c SET sequence = number WHERE c.consumer = $1 AND c.source = stream;
            DELETE FROM sagamill_events_held AS h WHERE h.consumer = $1 AND h.source = stream AND h.sequence = number;
            RETURN true;
        ELSIF number > applied THEN
            INSERT INTO sagamill_events_held (consumer, source, sequence, topic, key, headers, value, held_at)
            VALUES (consumer, stream, number, topic, coalesce(key, ''), headers, coalesce(value, ''),
                    extract(epoch FROM clock_timestamp()) * 1000)
            ON CONFLICT DO NOTHING;
        ELSIF EXISTS (
            SELECT FROM sagamill_event_gaps AS g
            WHERE g.consumer = $1 AND g.source = stream AND number BETWEEN g.first_sequence AND g.last_sequence
        ) THEN
            IF sagamill_event_is_new(consumer, stream, number::text) THEN
                flaw := 'event ' || number || ' of its stream came after its gap was skipped';
            END IF;
        END IF;
    END IF;

    IF flaw IS NOT NULL THEN
        PERFORM sagamill_park(consumer, 'event', topic, key, headers, value, flaw);
    END IF;
    RETURN false;
END
$$;

-- Takes the stream's next event out of holding, if it is there. With no source, it looks at every
-- stream, and then for a parked event that is marked for replay.
CREATE FUNCTION sagamill_event_next(consumer text, source text DEFAULT NULL)
RETURNS TABLE (topic text, key bytea, headers text, value bytea) LANGUAGE plpgsql AS $$
DECLARE
    stream text := source;
    applied bigint;
BEGIN
    IF stream IS NULL THEN
        SELECT h.source INTO stream FROM sagamill_events_held AS h
        JOIN sagamill_event_cursors AS c
        ON c.consumer = h.consumer AND c.source = h.source AND c.sequence + 1 = h.sequence
        WHERE h.consumer = $1 LIMIT 1;
    END IF;

    IF stream IS NULL THEN
        RETURN QUERY DELETE FROM sagamill_parked AS p WHERE p.replay AND p.id = (
            SELECT o.id FROM sagamill_parked AS o WHERE o.replay AND o.consumer = $1 AND o.kind = 'event'
            ORDER BY o.parked_at, o.id LIMIT 1
        ) RETURNING p.topic, p.key, p.headers, p.value;
    ELSIF stream LIKE 'sagamill:%' THEN
        applied := sagamill_event_lock(consumer, stream);
        RETURN QUERY DELETE FROM sagamill_events_held AS h
        WHERE h.consumer = $1 AND h.source = stream AND h.sequence = applied + 1
        RETURNING h.topic, h.key, h.headers, h.value;
        IF FOUND THEN
            UPDATE sagamill_event_cursors AS c SET sequence = applied + 1 WHERE c.consumer = $1 AND c.source = stream;
        END IF;
    END IF;
END
$$;

-- Streams whose next event has not come while later ones wait.
CREATE VIEW sagamill_open_gaps AS
SELECT c.consumer, c.source, c.sequence + 1 AS first_missing, min(h.sequence) - 1 AS last_missing,
       count(*) AS held, to_timestamp(min(h.held_at) / 1000.0) AS since
FROM sagamill_events_held AS h JOIN sagamill_event_cursors AS c USING (consumer, source)
GROUP BY c.consumer, c.source
HAVING min(h.sequence) > c.sequence + 1;

-- Gives up on the gap that starts at `first_missing`, so that the events behind it are applied.
-- One that comes from it later is parked. False if that gap is not open.
CREATE FUNCTION sagamill_event_skip_gap(consumer text, source text, first_missing bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    skipped_to bigint;
BEGIN
    PERFORM sagamill_event_lock(consumer, source);
    INSERT INTO sagamill_event_gaps (consumer, source, first_sequence, last_sequence)
    SELECT $1, $2, $3, g.last_missing FROM sagamill_open_gaps AS g
    WHERE g.consumer = $1 AND g.source = $2 AND g.first_missing = $3
    RETURNING last_sequence INTO skipped_to;
    UPDATE sagamill_event_cursors AS c SET sequence = skipped_to
    WHERE c.consumer = $1 AND c.source = $2 AND skipped_to IS NOT NULL;
    RETURN FOUND;
END
$$;
