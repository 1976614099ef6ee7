-- Version 1. A released migration never changes: the next version is a file of its own.
-- Text from users is kept as UTF-8 in bytea, since text and jsonb refuse NUL.

CREATE TABLE harness_schema (version integer PRIMARY KEY);

CREATE TABLE harness_sessions (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    -- The SessionInfo as JSON, and the parts of it that lists go by. A label is ["name","value"].
    info bytea NOT NULL,
    owner bytea,
    parent text COLLATE "C",
    labels bytea[] NOT NULL,
    updated timestamptz NOT NULL DEFAULT now(),
    next bigint NOT NULL DEFAULT 0,
    checkpoint bigint,
    -- The writer's token, and the number of its last append.
    lease text,
    lease_append bigint NOT NULL DEFAULT 0,
    lease_until timestamptz NOT NULL
);

-- The hash is there because an index refuses long values.
CREATE INDEX harness_sessions_listed
    ON harness_sessions (sha256(coalesce(owner, '')), coalesce(parent, ''), updated DESC, id);

CREATE TABLE harness_records (
    session bigint NOT NULL REFERENCES harness_sessions ON DELETE CASCADE,
    position bigint NOT NULL,
    checkpoint boolean NOT NULL,
    entry bytea NOT NULL,
    PRIMARY KEY (session, position)
);

CREATE TABLE harness_attachments (
    session bigint NOT NULL REFERENCES harness_sessions ON DELETE CASCADE,
    name text COLLATE "C" NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (session, name)
);

-- What is spent plus what is reserved, so that one row decides whether a hold fits.
CREATE TABLE harness_budgets (
    name bytea PRIMARY KEY,
    tokens numeric NOT NULL,
    nano_usd numeric NOT NULL
);

-- A hold is reserved until it is settled or lapses. It stays a while, so that it settles only once.
CREATE TABLE harness_holds (
    id text COLLATE "C" PRIMARY KEY,
    budget bytea NOT NULL,
    tokens numeric NOT NULL,
    nano_usd numeric NOT NULL,
    settled boolean NOT NULL,
    until timestamptz NOT NULL
);

CREATE INDEX harness_holds_of_budget ON harness_holds (budget, settled, until);
