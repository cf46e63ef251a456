-- What operators did. A row is written before its action, and gets its outcome after.
CREATE TABLE sagamill_audit (
    id      uuid PRIMARY KEY,
    at      bigint NOT NULL,
    actor   text NOT NULL,
    action  text NOT NULL,
    target  text NOT NULL,
    note    text,
    forced  boolean NOT NULL,
    outcome text NOT NULL,
    detail  text
);
