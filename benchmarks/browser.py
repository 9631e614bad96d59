"""Headless browsers for the console's tests and benchmarks. `.ci/browser` installs them.

Each has a make-believe camera, and makes no requests of its own.
"""

import shutil

from playwright.sync_api import Browser, Playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
]
_FIREFOX_PREFERENCES: dict[str, str | float | bool] = {
    # With no proxy and no name lookups, it reaches only the loopback address that it is given.
    "network.proxy.type": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "dom.events.testing.asyncClipboard": True,
}


def chromium(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=CHROMIUM, args=_CHROMIUM_FLAGS)


def firefox(playwright: Playwright) -> Browser:
    """The channel drives an ordinary Firefox, by WebDriver BiDi, in place of Playwright's own."""
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=FIREFOX, firefox_user_prefs=_FIREFOX_PREFERENCES
    )
