-- Records are the JSON of a store's export. The other columns are for finding them.

CREATE TABLE machines (
    key TEXT PRIMARY KEY,
    record TEXT NOT NULL,
    worker_seen DOUBLE PRECISION
);

CREATE TABLE nests (
    key TEXT PRIMARY KEY,
    machine TEXT NOT NULL REFERENCES machines,
    -- The record with its best trials alone, and with only the features that adapting them needs.
    summary TEXT NOT NULL,
    best DOUBLE PRECISION NOT NULL,
    trials INTEGER NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX nests_by_best ON nests (best);
CREATE INDEX nests_by_time ON nests (time);
CREATE INDEX nests_by_machine ON nests (machine);

CREATE TABLE trials (
    nest TEXT NOT NULL REFERENCES nests,
    digest TEXT NOT NULL,
    position INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (nest, digest)
);

CREATE TABLE verdicts (
    key TEXT PRIMARY KEY,
    time DOUBLE PRECISION NOT NULL,
    record TEXT NOT NULL
);

CREATE TABLE models (
    version INTEGER PRIMARY KEY,
    weights BYTEA NOT NULL,
    note TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL,
    revoked DOUBLE PRECISION
);

-- A nest that the farm may run, at its sizes.
CREATE TABLE problems (
    key TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    asks INTEGER NOT NULL,
    record TEXT NOT NULL
);

CREATE TABLE jobs (
    problem TEXT NOT NULL REFERENCES problems,
    machine TEXT NOT NULL REFERENCES machines,
    asks INTEGER NOT NULL,
    -- Its number in the queue's own tables.
    queued BIGINT UNIQUE,
    detail TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (problem, machine)
);
