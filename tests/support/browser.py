"""Headless Chromium, driven as a person would."""

import os

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By

from tests.support.server import eventually
from tests.support.system import program

_FLAGS = """
    --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1360,860
"""


class Browser:
    def __init__(self, folder):
        self.url, self.downloads = None, folder / "downloads"
        options = webdriver.ChromeOptions()
        # With both paths given, Selenium downloads nothing.
        options.binary_location = program("chromium", "Debian's chromium")
        service = webdriver.ChromeService(program("chromedriver", "Debian's chromium-driver"))
        for flag in [*_FLAGS.split(), f"--user-data-dir={folder / 'profile'}"]:
            options.add_argument(flag)
        if os.geteuid() == 0:  # Chromium will not start as root with its sandbox
            options.add_argument("--no-sandbox")
        options.add_experimental_option(
            "prefs", {"download.default_directory": str(self.downloads)}
        )
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(options, service)

    def open(self, path):
        self.driver.get(self.url + path)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector="main"):
        """Read in one step, since a live part may be replaced between two."""
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        return self.driver.execute_script(script, selector)

    def shows(self, words, selector="main"):
        return eventually(lambda: words in self.text(selector))

    def fill(self, **fields):
        for name, value in fields.items():
            field = self.find(f"main [name={name}]")
            self.driver.execute_script("arguments[0].value = arguments[1]", field, value)

    def click(self, label):
        def clicked():
            path = f"//*[self::button or self::a or self::label][normalize-space()='{label}']"
            try:
                self.driver.find_element(By.XPATH, path).click()
            except WebDriverException:  # not there yet, or a live part was just replaced
                return False
            return True

        eventually(clicked)

    def go(self, label):
        """Click, and wait for the page that comes of it."""
        self.driver.execute_script("window.isOld = true")
        self.click(label)
        is_new = "return !window.isOld && document.readyState == 'complete'"
        eventually(lambda: self.driver.execute_script(is_new))

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def complaints(self):
        """Script errors and breaches of the content security policy, since the last call."""
        return [e["message"] for e in self.driver.get_log("browser") if e["source"] != "network"]
