-- Version 1 of RESULTS.structgen. Stores outlive releases: a change here needs a new version
-- and a way up from this one.

-- One task with one model. Results of earlier recipes stay, so going back to one costs nothing.
CREATE TABLE recipes (
    id          INTEGER PRIMARY KEY,
    task        TEXT NOT NULL,     -- the task's fingerprint
    model       TEXT NOT NULL,     -- as asked for; each record names the one that was used
    description TEXT NOT NULL,     -- JSON: the constraint, and the field given to --explode
    turn        INTEGER,           -- the highest is the recipe that the output shows
    UNIQUE (task, model)
);

CREATE TABLE files (
    id          INTEGER PRIMARY KEY,
    name        TEXT UNIQUE,       -- null while it is being read
    fingerprint TEXT,              -- of its bytes and how they were read; null: read it again
    run         INTEGER NOT NULL   -- the last run that found it
);

CREATE TABLE documents (
    file        INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    position    INTEGER NOT NULL,
    digest      BLOB NOT NULL,     -- SHA-256 of the text, and of any images' hashes
    copy        INTEGER NOT NULL,  -- how many documents before it in the file have that text
    source      TEXT NOT NULL,
    input       TEXT,              -- JSON
    notes       TEXT,              -- JSON
    failure     TEXT,              -- JSON; such a document needs no answer
    text        TEXT NOT NULL,
    PRIMARY KEY (file, position)
);
CREATE INDEX documents_by_digest ON documents (file, digest, position);

-- Keyed by what the model saw, and not by where that stands, so that rows and files may move.
CREATE TABLE answers (
    recipe      INTEGER NOT NULL REFERENCES recipes,
    digest      BLOB NOT NULL,
    copy        INTEGER NOT NULL,
    failed      INTEGER NOT NULL,
    record      TEXT NOT NULL,     -- JSON, without what the document brings: source, input, notes
    PRIMARY KEY (recipe, digest, copy)
);

-- What a task works out once and must find unchanged when it is resumed.
CREATE TABLE memos (
    recipe      INTEGER NOT NULL REFERENCES recipes,
    key         TEXT NOT NULL,
    value       TEXT NOT NULL,     -- JSON
    PRIMARY KEY (recipe, key)
);

-- The files written from this store, by content: these, and no others, may be replaced.
CREATE TABLE outputs (
    command     TEXT NOT NULL,     -- batch or export
    digest      BLOB NOT NULL,     -- SHA-256 of the file
    size        INTEGER NOT NULL,
    PRIMARY KEY (size, digest, command)
);
