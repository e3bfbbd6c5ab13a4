"""Carrying out events, each job in a process of its own."""
