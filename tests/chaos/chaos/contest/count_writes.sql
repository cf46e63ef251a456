-- Keeps every row that was ever added to a table, so that an effect still shows after its undoing.
CREATE TABLE chaos_added (competition_id text, user_id text, seat bigint);

CREATE FUNCTION chaos_count() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO chaos_added VALUES (NEW.competition_id, NEW.user_id, NEW.seat);
    RETURN NULL;
END
$$;

CREATE TRIGGER chaos_count AFTER INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION chaos_count();
