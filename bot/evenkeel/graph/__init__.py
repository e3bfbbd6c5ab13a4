"""One graph of each cluster, transitions between graphs, and what Kubernetes objects say of each other."""
