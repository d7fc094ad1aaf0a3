-- The queue's tables are those of procrastinate 3.10, whose last migration is 03.04.00_50.

CREATE EXTENSION IF NOT EXISTS vector;

-- Each new model replaces this table with one like it.
CREATE TABLE points (
    nest TEXT PRIMARY KEY,
    model INTEGER NOT NULL,
    vector vector(32) NOT NULL
);
CREATE INDEX points_by_distance ON points USING hnsw (vector vector_l2_ops);

-- Summaries are read ten at a time, and stay in their rows.
ALTER TABLE nests ALTER summary SET STORAGE MAIN;
