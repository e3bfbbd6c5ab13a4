"""Zone drift: which cause a finding has, whether cluster state bears it out, and the right response. Pure."""
