"""An order with cancellation and compensation. Run it with `make demo`."""
