"""The App: `web` turns requests into events, `queue` keeps them, and `work` hands them to the use cases."""
