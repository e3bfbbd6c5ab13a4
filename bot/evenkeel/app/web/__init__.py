"""Turning requests into stored events. Nothing here talks to a forge or a cluster."""
