"""The timed cases. `cases` lists them; `inputs`, `jobs`, `rivals` and `libraries` are imported by child processes."""
