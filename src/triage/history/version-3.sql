-- JSON: each compiler and criteria with which the command has shown the bug, and how reliably.
-- It is empty for a member from before version 3, which any pass clears.
ALTER TABLE members ADD COLUMN witnesses TEXT NOT NULL DEFAULT '[]';

-- The compilers and criteria with which each command was rejected when it last ran with them.
CREATE TABLE rejections (
    command TEXT NOT NULL,
    conditions TEXT NOT NULL,
    PRIMARY KEY (command, conditions)
);
