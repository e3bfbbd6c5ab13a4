"""The kinds of step. `protocol` says what a kind provides, and `registry` lists the kinds."""
