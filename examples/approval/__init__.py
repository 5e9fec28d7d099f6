"""A human approval behind a FastAPI service, which runs its own worker."""
