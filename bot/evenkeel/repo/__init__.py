"""The config repo: its files, its renders, edits that keep the text, and git."""
