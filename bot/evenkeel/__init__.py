"""evenkeel rebalances a Kubernetes fleet with one proven pull request."""
