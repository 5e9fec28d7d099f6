"""One small state machine for each kind of command."""
