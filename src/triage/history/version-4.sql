-- Whether each command compiled when it last ran with each of its latest compilers and criteria.
CREATE TABLE outcomes (
    command TEXT NOT NULL,
    conditions TEXT NOT NULL,
    compiled INTEGER NOT NULL,
    PRIMARY KEY (command, conditions)
);
INSERT INTO outcomes SELECT command, conditions, 0 FROM rejections;
DROP TABLE rejections;
