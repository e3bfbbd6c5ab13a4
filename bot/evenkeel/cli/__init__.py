"""The `evenkeel` command. Each file registers its commands, and imports its use case only when run."""
