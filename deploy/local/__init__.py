"""A real, throw-away Kubernetes cluster on one machine. See docs/development.md."""
