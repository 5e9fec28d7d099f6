"""Measurements of swfkit and its peers. docs/performance.md gives the methods."""
