"""A learned rate controller, and a proof that its queue stays bounded."""
