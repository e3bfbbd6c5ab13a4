"""Choosing what to change. Everything here is pure: it reads no file, cluster or clock."""
