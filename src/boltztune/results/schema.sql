-- study.sqlite. PRAGMA user_version holds the format's version. Columns marked JSON hold text.

CREATE TABLE study (
    mode TEXT NOT NULL,      -- tune, compare or reproduce
    settings TEXT NOT NULL   -- JSON: what all searches share, such as the seed
);

CREATE TABLE invocations (
    id INTEGER PRIMARY KEY,
    started TEXT NOT NULL,   -- ISO 8601, UTC
    command TEXT NOT NULL,
    versions TEXT NOT NULL,  -- JSON
    cpu TEXT NOT NULL,
    code TEXT                -- a digest of the user's functions
);

CREATE TABLE datasets (
    name TEXT PRIMARY KEY,
    checksum TEXT NOT NULL,  -- SHA-256 of the values and labels as read
    n_features INTEGER NOT NULL,
    n_train INTEGER NOT NULL,
    n_validation INTEGER NOT NULL,  -- 0 where trials are scored on the training rows
    n_test INTEGER NOT NULL,
    settings TEXT NOT NULL   -- JSON: how the rows are divided and encoded
);

CREATE TABLE searches (
    id INTEGER PRIMARY KEY,
    dataset TEXT NOT NULL,
    kind TEXT NOT NULL,
    layers INTEGER NOT NULL,
    algorithm TEXT NOT NULL,
    optimizer TEXT NOT NULL,
    run INTEGER NOT NULL,
    seed INTEGER NOT NULL,
    budget INTEGER NOT NULL,  -- the trials asked for, or 0 for no limit; n_trials counts those made
    objective TEXT NOT NULL,
    greater_is_better INTEGER NOT NULL,
    settings TEXT NOT NULL,  -- JSON: what the caller gave
    status TEXT NOT NULL DEFAULT 'unfinished',  -- or finished, or failed
    n_trials INTEGER NOT NULL DEFAULT 0,
    n_failed INTEGER NOT NULL DEFAULT 0,
    seconds REAL NOT NULL DEFAULT 0,
    begun_by TEXT,           -- the version of boltztune
    UNIQUE (dataset, kind, layers, algorithm, optimizer, run)
);

CREATE TABLE trials (
    search INTEGER NOT NULL REFERENCES searches,
    number INTEGER NOT NULL,
    params TEXT NOT NULL,    -- JSON
    score REAL,              -- in the objective's own sign; NULL for a failure
    status TEXT NOT NULL,    -- done, stopped or failed
    seconds REAL NOT NULL,
    error TEXT,
    layer INTEGER,           -- the layer being searched, in a layerwise search
    curve TEXT,              -- JSON: [epochs, score] at each rung, and at any end
    ended REAL,              -- in seconds of the search
    PRIMARY KEY (search, number)
);

CREATE TABLE trainings (
    search INTEGER NOT NULL REFERENCES searches,
    stage TEXT NOT NULL,     -- rescore, confirm, enlarge, validate, final or check
    request TEXT NOT NULL,   -- JSON: params, seed, and the fold or member as part
    score REAL,
    seconds REAL NOT NULL,
    scoring_seconds REAL NOT NULL,
    error TEXT,
    model BLOB,              -- a model file until the search ends; empty if it is not kept
    ended REAL NOT NULL,
    PRIMARY KEY (search, stage, request)
);

CREATE TABLE abandoned_trials (
    search INTEGER NOT NULL REFERENCES searches,  -- which started again; the rest is as in trials
    number INTEGER NOT NULL,
    params TEXT NOT NULL,
    score REAL,
    status TEXT NOT NULL,
    seconds REAL NOT NULL,
    error TEXT,
    layer INTEGER,
    curve TEXT,
    ended REAL
);

CREATE TABLE winners (
    search INTEGER PRIMARY KEY REFERENCES searches,
    best_trial INTEGER NOT NULL,
    best_params TEXT NOT NULL,  -- JSON
    validation_score REAL NOT NULL,
    test_score REAL,
    baseline_validation REAL,
    baseline_test REAL,
    version TEXT NOT NULL,   -- of boltztune, where the search finished
    cpu TEXT NOT NULL,
    space TEXT NOT NULL,     -- JSON: the searched variables, as in a space file
    history TEXT NOT NULL,   -- JSON: a list per column
    images BLOB              -- NPZ without pickles; for image data, in run 1
);

CREATE TABLE exhibits (
    search INTEGER NOT NULL REFERENCES winners,
    name TEXT NOT NULL,
    content TEXT NOT NULL,   -- JSON
    PRIMARY KEY (search, name)
);
