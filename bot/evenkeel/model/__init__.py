"""Frozen types, the config, and the arithmetic that every layer shares. Imports no other layer."""
