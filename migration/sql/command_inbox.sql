-- One row for each run and step that reached this service.
CREATE TABLE sagamill_command_inbox (
    run          text COLLATE "C" NOT NULL,
    step         text COLLATE "C" NOT NULL,
    -- The last command that was answered, and its answer.
    sequence     bigint NOT NULL DEFAULT 0,
    outcome      text CHECK (outcome IN ('succeeded', 'rejected')),
    reply        text,
    -- Not null exactly while the action's effect stands.
    action_reply text,
    updated_at   bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (run, step)
);
