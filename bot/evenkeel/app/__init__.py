"""The App: `routes` turns requests into events, `queue` keeps them, and `worker` runs a job for them."""
