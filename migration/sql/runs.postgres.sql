-- Room on each page lets most transitions update a run without touching its indexes.
ALTER TABLE sagamill_runs SET (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE sagamill_keys SET (fillfactor = 80);
