"""What `/metrics` shows. It needs no token, so no label names a repo."""

from prometheus_client import Counter, Gauge, Histogram

REQUESTS = Counter("evenkeel_requests", "Deliveries, by route and reply.", ["route", "status"])
REPLY_SECONDS = Histogram("evenkeel_reply_seconds", "Time to check and store a delivery.", ["route"])
JOBS = Counter("evenkeel_jobs", "Attempts at a job, by kind and outcome.", ["kind", "outcome"])
JOB_SECONDS = Histogram(
    "evenkeel_job_seconds", "Time of an attempt.", ["kind"], buckets=(1, 3, 10, 30, 100, 300, 900, 1800)
)
WAITING = Gauge("evenkeel_events_waiting", "Events that are stored and not finished, on all replicas.")
