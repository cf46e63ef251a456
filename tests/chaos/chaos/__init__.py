"""The chaos tests. `rig` runs and breaks processes; `contest` and `scenarios` are the tests."""
