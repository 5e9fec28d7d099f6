"""Cron schedules. Each is an ordinary workflow that sleeps and starts children.

`app.include(schedules.app)` makes an app's workers run them. The engine knows nothing of them.
"""

from swfkit.schedules.cron import Cron
from swfkit.schedules.managing import create, delete, list, pause, unpause
from swfkit.schedules.running import Status, app

__all__ = ["Cron", "Status", "app", "create", "delete", "list", "pause", "unpause"]
