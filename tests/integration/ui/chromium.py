"""Debian's headless Chromium, kept off the network."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

CHROMIUM = shutil.which("chromium")
_FLAGS = (
    "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"
)


@asynccontextmanager
async def launched():
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS.split()) as browser,
    ):
        yield browser
