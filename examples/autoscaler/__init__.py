"""A learned autoscaler with a start-up delay, proved never to overflow its buffer."""
