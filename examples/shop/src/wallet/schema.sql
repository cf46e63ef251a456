CREATE TABLE accounts (
    customer text PRIMARY KEY,
    free     bigint NOT NULL CHECK (free >= 0)
);

CREATE TABLE charges (
    order_id text PRIMARY KEY,
    customer text NOT NULL REFERENCES accounts,
    amount   bigint NOT NULL CHECK (amount > 0)
);

CREATE TABLE holds (
    hold     text PRIMARY KEY,
    customer text NOT NULL REFERENCES accounts,
    amount   bigint NOT NULL CHECK (amount > 0)
);
CREATE INDEX holds_by_customer ON holds (customer);

CREATE TABLE points (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id text NOT NULL,
    customer text NOT NULL,
    change   bigint NOT NULL
);
CREATE INDEX points_by_order ON points (order_id);
CREATE INDEX points_by_customer ON points (customer);
