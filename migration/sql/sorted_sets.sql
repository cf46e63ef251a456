-- Every change to a set locks its row here, so versions commit in order.
CREATE TABLE sagamill_sorted_sets (
    name       text COLLATE "C" PRIMARY KEY,
    version    bigint NOT NULL,
    -- The version of the last clearing, which left no tombstones: an older copy starts over.
    cleared_at bigint NOT NULL DEFAULT 0,
    size       bigint NOT NULL DEFAULT 0,
    -- The sum of the members' marks.
    checksum   bigint NOT NULL DEFAULT 0,
    -- Whether Redis has yet to be told.
    pending    boolean NOT NULL DEFAULT true
);
CREATE INDEX sagamill_sorted_sets_pending ON sagamill_sorted_sets (name) WHERE pending;

CREATE TABLE sagamill_sorted_members (
    set_name      text COLLATE "C" NOT NULL,
    member        text COLLATE "C" NOT NULL,
    score         bigint NOT NULL,
    tiebreak      bigint NOT NULL,
    version       bigint NOT NULL,
    -- Random, and new with every write. Zero is a tombstone.
    mark          bigint NOT NULL,
    -- Lets an upsert return the mark that it replaced.
    previous_mark bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (set_name, member)
);
CREATE INDEX sagamill_sorted_members_changes ON sagamill_sorted_members (set_name, version);
CREATE INDEX sagamill_sorted_members_order
    ON sagamill_sorted_members (set_name, score DESC, tiebreak, member) WHERE mark > 0;
