-- From version 1 to version 2, which keeps a person's corrections. A new store is made by running
-- format_1.sql and then this. `document_key` is the function of that name in database.py.

ALTER TABLE files ADD COLUMN path TEXT;         -- absolute, as the last run found it
ALTER TABLE files ADD COLUMN digest BLOB;       -- SHA-256 of its bytes
-- Set on a file's earlier reading, whose rows stay in the output until a full run has replaced
-- them. Its `name` then sorts right after this one, the latest reading first.
ALTER TABLE files ADD COLUMN former_name TEXT;
CREATE INDEX files_by_fingerprint ON files (fingerprint);

ALTER TABLE documents ADD COLUMN boxes BLOB;    -- where its words stand on its pages
ALTER TABLE documents ADD COLUMN key BLOB;      -- what its corrections are kept under
UPDATE documents SET key = document_key(digest, copy, CASE WHEN failure IS NOT NULL THEN coalesce(
    input, source || coalesce((SELECT fingerprint FROM files WHERE id = file), '')
) END);
CREATE INDEX documents_by_key ON documents (key);

-- The key that a file's document was first given. With it, corrections outlast a change in how the
-- file reads, such as another OCR language or a better reader.
CREATE TABLE origins (
    origin      BLOB PRIMARY KEY,  -- SHA-256 of the file's digest and the attachment's name, if any
    key         BLOB NOT NULL
) WITHOUT ROWID;

-- What a person has said of a document. It stays when the document goes.
CREATE TABLE reviews (
    key         BLOB PRIMARY KEY,
    status      TEXT NOT NULL,     -- unchecked, in-progress, checked or skipped
    corrections TEXT NOT NULL,     -- JSON: a list of {field, value, schema}; no value means absent
    task        TEXT NOT NULL,     -- the task under which it was saved
    draft       TEXT,              -- JSON: the review page's unfinished edits
    revision    INTEGER NOT NULL,  -- counts the saves, so that one editor cannot undo another's
    saved       REAL NOT NULL      -- Unix time
);

-- What each model's name stood for in the last run.
CREATE TABLE models (
    name        TEXT PRIMARY KEY,
    weights     TEXT,              -- a hash of its file, which also ends each of its recipes' tasks
    weight_type TEXT               -- the type that the batch began with
);
INSERT INTO models SELECT DISTINCT model, NULL, 'Q8_0' FROM recipes WHERE turn;

-- The rows of the batch's output when it was last written, to tell which have left it since.
CREATE TABLE published (
    key         BLOB NOT NULL,
    source      TEXT NOT NULL,
    is_valid    INTEGER NOT NULL,
    is_file     INTEGER NOT NULL   -- a whole file, and not a row or a line
);
INSERT INTO published
SELECT d.key, d.source, d.failure IS NULL AND NOT a.failed, d.input IS NULL
FROM files f JOIN documents d ON d.file = f.id
LEFT JOIN answers a ON a.digest = d.digest AND a.copy = d.copy
    AND a.recipe = (SELECT id FROM recipes WHERE turn ORDER BY turn DESC LIMIT 1)
WHERE f.name IS NOT NULL AND (d.failure IS NOT NULL OR a.failed IS NOT NULL);
