CREATE TABLE nights (
    number INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    compiler TEXT NOT NULL,
    revision TEXT
);

CREATE TABLE bugs (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    fixed INTEGER NOT NULL DEFAULT 0,
    muted INTEGER NOT NULL DEFAULT 0,
    url TEXT,
    first_night INTEGER NOT NULL REFERENCES nights,
    last_night INTEGER NOT NULL REFERENCES nights,
    merged_into TEXT REFERENCES bugs,
    stack TEXT NOT NULL DEFAULT '',
    -- JSON: the reproducer, the report and the bisection.
    follow_up TEXT NOT NULL DEFAULT '{}'
);

-- How each bug has looked. `signature` is JSON.
CREATE TABLE signatures (
    bug TEXT NOT NULL REFERENCES bugs,
    build TEXT NOT NULL,
    signature TEXT NOT NULL,
    night INTEGER NOT NULL REFERENCES nights,
    PRIMARY KEY (bug, build, signature)
);

-- Each command that has shown a bug. `showing` is 0 once it has run without showing it.
CREATE TABLE members (
    bug TEXT NOT NULL REFERENCES bugs,
    command TEXT NOT NULL,
    input TEXT NOT NULL,
    digest TEXT NOT NULL,
    build TEXT NOT NULL,
    showing INTEGER NOT NULL,
    PRIMARY KEY (bug, command)
);

CREATE TABLE sightings (
    bug TEXT NOT NULL REFERENCES bugs,
    night INTEGER NOT NULL REFERENCES nights,
    shaders INTEGER NOT NULL,
    PRIMARY KEY (bug, night)
);

-- How each command last ended, and the latest night on which it compiled.
CREATE TABLE commands (
    command TEXT PRIMARY KEY,
    compiled INTEGER NOT NULL,
    good_night INTEGER REFERENCES nights
);

-- What `split` decided: where this input would join `source`, it joins `target`.
CREATE TABLE splits (
    source TEXT NOT NULL REFERENCES bugs,
    input TEXT NOT NULL,
    target TEXT NOT NULL REFERENCES bugs,
    PRIMARY KEY (source, input)
);
