-- Runs that share a page tend to change in one statement, so each needs room for a second copy.
ALTER TABLE sagamill_runs SET (fillfactor = 45);
