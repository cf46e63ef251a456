CREATE TABLE products (
    sku  text PRIMARY KEY,
    name text NOT NULL,
    free bigint NOT NULL CHECK (free >= 0)
);

CREATE TABLE reservations (
    order_id text PRIMARY KEY,
    sku      text NOT NULL REFERENCES products,
    quantity bigint NOT NULL CHECK (quantity > 0)
);
