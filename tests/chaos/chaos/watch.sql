-- Notes what must never happen to a run, in the transaction that does it.
CREATE TABLE chaos_breaches (rule text NOT NULL, detail text NOT NULL);

CREATE FUNCTION chaos_watch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.ended_at IS NOT NULL THEN
        INSERT INTO public.chaos_breaches VALUES
            ('a final status never changes', format('%s: %s, then %s', NEW.id, OLD.status, NEW.status));
    ELSE
        INSERT INTO public.chaos_breaches
        SELECT 'runs of one key take turns', format('%s began before %s ended', NEW.id, id)
        FROM public.sagamill_runs WHERE key = NEW.key AND place < NEW.place AND ended_at IS NULL;
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER chaos_began_at_once AFTER INSERT ON sagamill_runs
FOR EACH ROW WHEN (NEW.status <> 'queued') EXECUTE FUNCTION chaos_watch();

CREATE TRIGGER chaos_began_or_changed AFTER UPDATE ON sagamill_runs
FOR EACH ROW WHEN (
    OLD.status = 'queued' AND NEW.status <> 'queued'
    OR OLD.ended_at IS NOT NULL AND (OLD.status, OLD.ended_at) IS DISTINCT FROM (NEW.status, NEW.ended_at)
) EXECUTE FUNCTION chaos_watch();
