"""Puts a finished search into data and words. Nothing here changes what moves."""
