"""The GitHub Action: from a workflow's event to a use case, and from its decision to outputs."""
