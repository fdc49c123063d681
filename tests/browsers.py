"""Three browser engines, without a screen or a network."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright
from support import skip_outside_ci

OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]
# Seconds to wait for a browser, which is slow to start on a busy machine.
PATIENCE = 180


def program(name):
    return shutil.which(name) or skip_outside_ci(f"{name} is not on PATH")


@contextmanager
def chromium():
    path = os.environ.get("CHROMIUM") or program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@contextmanager
def firefox(folder):
    settings = {"gecko_log": str(folder / "log"), "prefs": {"network.dns.disabled": True}, "startup_timeout": PATIENCE}
    browser = Marionette(bin=program("firefox-esr"), headless=True, port=0, **settings)
    try:
        browser.start_session()
        yield browser
    finally:
        browser.cleanup()


@contextmanager
def started(*command, **options):
    """A program that is stopped afterwards, with any that it started."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)


@contextmanager
def webkit(folder):
    driver, screen = program("WebKitWebDriver"), program("Xvfb")
    # WebKitGTK has no headless mode. Xvfb takes a free display, and prints its number when it is ready.
    with started(screen, "-displayfd", "1", "-nolisten", "tcp", stdout=subprocess.PIPE, text=True) as display:
        settings = {"DISPLAY": f":{display.stdout.readline().strip()}", "HOME": str(folder), "GDK_BACKEND": "x11"}
        settings |= {"NO_AT_BRIDGE": "1", "WEBKIT_DISABLE_COMPOSITING_MODE": "1"}
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        with started(driver, f"--port={port}", env=os.environ | settings):
            yield WebDriver(port)


class WebDriver:
    """The few commands of the W3C protocol that the tests need, under Marionette's names."""

    def __init__(self, port):
        self.port, self.session, deadline = port, "/session", time.monotonic() + PATIENCE
        while True:
            try:
                self.session += "/" + self.post("", capabilities={})["sessionId"]
                return
            except ConnectionRefusedError:
                assert time.monotonic() < deadline, "the driver did not start"
                time.sleep(0.05)

    def post(self, command, **arguments):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request("POST", self.session + command, json.dumps(arguments).encode())
            answer = connection.getresponse()
            value = json.load(answer)["value"]
        assert answer.status == 200, value
        return value

    def navigate(self, url):
        self.post("/url", url=url)

    def switch_to_frame(self, index):
        self.post("/frame", id=index)

    def execute_script(self, script):
        return self.post("/execute/sync", script=script, args=[])
