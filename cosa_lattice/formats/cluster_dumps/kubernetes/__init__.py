"""Kubernetes: what `kubectl get` prints, and the files that apply a plan."""
