-- One row: which revision of the results file this journal extends.
CREATE TABLE head (
    manifest TEXT NOT NULL, -- that revision's manifest, with the step in progress
    publishing TEXT         -- the revision being written; a kill may leave either one in place
);

-- What each step has used in all, where the manifest may be behind.
CREATE TABLE usage (
    step INTEGER PRIMARY KEY,
    usage TEXT NOT NULL
);

-- Paid replies that are not part of a finished pool yet.
CREATE TABLE replies (
    id INTEGER PRIMARY KEY,
    step INTEGER NOT NULL,
    split TEXT NOT NULL,
    problem TEXT NOT NULL,
    stage TEXT NOT NULL,
    candidate INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    request TEXT NOT NULL,
    reply TEXT NOT NULL
);
CREATE INDEX replies_by_problem ON replies (step, split, problem);

-- Finished pools that are not published yet.
CREATE TABLE pools (
    idx INTEGER PRIMARY KEY,
    epoch INTEGER NOT NULL, -- rises when publishing starts, which leaves later pools for next time
    pool TEXT NOT NULL
);
