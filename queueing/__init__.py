"""A batch admission queue service: Kueue's quota model without Kubernetes."""
