from evenkeel.proposals.commands import gates as evidence  # noqa: F401  # moved
