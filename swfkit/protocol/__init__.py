"""SWF's events, decisions and limits, and what swfkit stores in them, as data.

Nothing here does I/O or knows of workflows as code.
"""
