"""An asyncio SDK for Amazon Simple Workflow Service."""
