"""The use cases. The CLI, the Action and the App are thin shells over these."""
