-- The command inbox's rules, for a service in any language. Needs the table of command_inbox.sql.
-- Call both functions in the transaction of the business change.

-- Stores the answer to a command: 'succeeded' or 'rejected', and the reply's JSON.
CREATE FUNCTION sagamill_command_record(
    run text, step text, sequence bigint, phase text, outcome text, reply text
) RETURNS void LANGUAGE sql AS $$
    UPDATE sagamill_command_inbox AS i
    SET sequence = $3, outcome = $5, reply = $6, action_reply = CASE
        WHEN $5 = 'rejected' THEN i.action_reply
        WHEN $4 = 'action' THEN $6
    END
    WHERE i.run = $1 AND i.step = $2
$$;

-- Locks the step's row and says what to do with a command:
--   'drop'   nothing;
--   'reply'  send `outcome` and `reply`;
--   'run'    run the handler, which may read `action_reply`, then call sagamill_command_record.
-- `external` is for a handler with effects that a rollback does not undo. `reply_to` lets the row be pruned.
CREATE FUNCTION sagamill_command_admit(
    run text, step text, sequence bigint, phase text, give_up boolean, external boolean DEFAULT false,
    reply_to text DEFAULT NULL,
    OUT ruling text, OUT outcome text, OUT reply text, OUT action_reply text
) LANGUAGE plpgsql AS $$
DECLARE
    entry sagamill_command_inbox;
BEGIN
    INSERT INTO sagamill_command_inbox AS i (run, step, reply_to, updated_at)
    VALUES (run, step, reply_to, extract(epoch FROM clock_timestamp()) * 1000)
    ON CONFLICT ON CONSTRAINT sagamill_command_inbox_pkey DO UPDATE SET updated_at = excluded.updated_at
    RETURNING i.* INTO entry;

    ruling := 'reply';
    action_reply := entry.action_reply;
    IF sequence < entry.sequence OR run COLLATE "C" < (
        SELECT s.below FROM sagamill_settled_runs AS s WHERE s.reply_to = sagamill_command_admit.reply_to
    ) THEN
        ruling := 'drop';
    ELSIF sequence = entry.sequence THEN
        outcome := entry.outcome;
        reply := entry.reply;
    ELSIF phase = 'action' AND action_reply IS NOT NULL THEN
        outcome := 'succeeded';
        reply := action_reply;
    ELSIF phase = 'compensation' AND action_reply IS NULL AND NOT external THEN
        outcome := 'succeeded';
        reply := '{}';
    ELSIF give_up THEN
        outcome := 'rejected';
        reply := '{"code":"given_up","message":"the command was given up before it ran"}';
    ELSE
        ruling := 'run';
    END IF;

    IF ruling = 'reply' AND sequence > entry.sequence THEN
        PERFORM sagamill_command_record(run, step, sequence, phase, outcome, reply);
    END IF;
END
$$;

-- Deletes the rows of runs that are settled, given a command's ce_sagareplyto and ce_sagasettled.
-- The word is committed first, so that a replay of those runs' commands is dropped.
CREATE PROCEDURE sagamill_command_prune(sender text, settled text) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO sagamill_settled_runs AS s VALUES (sender, settled)
    ON CONFLICT (reply_to) DO UPDATE SET below = greatest(s.below, excluded.below);
    LOOP
        COMMIT;
        DELETE FROM sagamill_command_inbox WHERE (run, step) IN (
            SELECT run, step FROM sagamill_command_inbox
            WHERE run < settled AND reply_to = sender ORDER BY run, step LIMIT 1000);
        EXIT WHEN NOT FOUND;
    END LOOP;
END
$$;
