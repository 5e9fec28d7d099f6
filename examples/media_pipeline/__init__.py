"""Fingerprints thousands of clips, in child workflows and subprocesses, with large payloads in S3."""
