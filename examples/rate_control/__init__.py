"""A learned rate controller, proved to keep its queue in bounds for ever."""
