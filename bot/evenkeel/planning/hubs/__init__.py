"""Which managed clusters move to which hub. Pure: whether they may is for the checks to say."""
