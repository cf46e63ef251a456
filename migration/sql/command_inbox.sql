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
    -- Which orchestrator sent it. A row without one is never pruned.
    reply_to     text COLLATE "C",
    PRIMARY KEY (run, step)
);

-- For each orchestrator, the id below which every run is final and will send nothing new.
CREATE TABLE sagamill_settled_runs (
    reply_to text COLLATE "C" PRIMARY KEY,
    below    text COLLATE "C" NOT NULL
);
