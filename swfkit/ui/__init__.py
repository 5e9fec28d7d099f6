"""The web page: runs, their live timelines, and the means to steer them.

It reaches SWF only through a client, and reads history only through `swfkit.timeline`. A GET changes
nothing, text from a history stays text, and the browser loads nothing from elsewhere.
"""

from swfkit.ui.routes import mount, serve

__all__ = ["mount", "serve"]
