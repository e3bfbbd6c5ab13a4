"""`evenkeel.yaml`, version 1."""

from evenkeel.model.config.root import FILE_NAME, MAX_BYTES, Config, load_config, parse_config

__all__ = ["FILE_NAME", "MAX_BYTES", "Config", "load_config", "parse_config"]
