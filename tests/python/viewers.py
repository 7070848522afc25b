"""One small interface to Chromium and to Firefox, which Playwright cannot drive as it is shipped."""

import base64
import shutil
import socket
from contextlib import contextmanager

from marionette_driver.marionette import Marionette

HEIGHT = 800


class ChromiumViewer:
    def __init__(self, browser):
        self.page = browser.new_page()

    def open(self, address, width):
        self.page.set_viewport_size({"width": width, "height": HEIGHT})
        self.page.goto(address)

    def evaluate(self, function):
        return self.page.evaluate(function)

    def click(self, xpath):
        self.page.click(f"xpath={xpath}")

    def point_at(self, x, y):
        self.page.mouse.move(x, y)

    def pdf(self):
        return self.page.pdf(format="A4")


class FirefoxViewer:
    """Firefox has no window as narrow as a phone, so such a page is shown in a frame.

    `retrystorm ui` forbids frames, so its page gets the narrowest window, which has the same layout.
    """

    NARROWEST_WINDOW = 600

    def __init__(self, driver, folder):
        self.driver = driver
        self.folder = folder

    def open(self, address, width):
        self.driver.set_window_rect(width=max(width, self.NARROWEST_WINDOW), height=HEIGHT + 100)
        if width >= self.NARROWEST_WINDOW or address.startswith("http"):
            self.driver.navigate(address)
            return
        frame = self.folder / "frame.html"
        frame.write_text(f'<iframe src="{address}" width="{width}" height="{HEIGHT}"></iframe>')
        self.driver.navigate(frame.as_uri())
        self.driver.switch_to_frame(0)

    def evaluate(self, function):
        return self.driver.execute_script(f"return ({function})()", sandbox=None)

    def click(self, xpath):
        element = self.driver.find_element("xpath", xpath)
        # Marionette would scroll it to an edge, where a header or a pane may cover it.
        self.driver.execute_script("arguments[0].scrollIntoView({ block: 'center' })", [element])
        element.click()

    def point_at(self, x, y):
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(round(x), round(y)).perform()

    def pdf(self):
        return base64.b64decode(self.driver._send_message("WebDriver:Print", {}, key="value"))


@contextmanager
def firefox(folder):
    binary = shutil.which("firefox-esr")
    assert binary, "firefox-esr is not on PATH"
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    driver = Marionette("127.0.0.1", port, bin=binary, headless=True, gecko_log=str(folder / "log"))
    try:
        driver.start_session()
        yield FirefoxViewer(driver, folder)
    finally:
        driver.quit(in_app=False)
        driver.cleanup()
