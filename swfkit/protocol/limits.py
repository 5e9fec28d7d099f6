"""SWF's sizes and quotas."""

# Field sizes. SWF does not say what it counts, so the SDK counts UTF-8 bytes, which is never less.
PAYLOAD = 32_768
HEARTBEAT_DETAILS = 2_048
NAME = 256
REASON = 256
VERSION = 64
TASK_TOKEN = 1_024
TAGS = 5
DURATION = 99_999_999
REQUEST = 1_000_000

HISTORY_EVENTS = 25_000
HISTORY_EVENTS_ADVISED = 10_000
PAGE = 1_000
OPEN_PER_KIND = 1_000
"""Open activities, timers or children in one run."""
POLLERS_PER_TASK_LIST = 1_000
POLL_SECONDS = 60
RUN_SECONDS = 365 * 86_400
LAMBDA_SECONDS = 900
