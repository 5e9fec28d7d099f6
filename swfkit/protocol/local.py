"""The one thing that the local SWF's server offers beyond SWF's protocol."""

END_POLLS = "/_swfkit/polls"
"""A server that answers a DELETE here with 204 has ended every poll that it held.

Other emulators read a path as an S3 key, and no bucket's name starts with an underscore.
"""
