"""Chromium and Firefox behind one interface, kept off the network."""

import shutil

import pytest

PHONE, DESKTOP, A4 = 390, 1280, 673
"""Widths in CSS pixels. The last is 210 mm less the page's margins."""
ENTER = "\ue007"
"""WebDriver's code for the key."""

CHROMIUM_FLAGS = (
    "--headless",
    "--no-sandbox",  # which root cannot have
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-sync",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "general.smoothScroll": False,
    "layout.frame_rate": 20,  # painting is most of the cost
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "toolkit.telemetry.enabled": False,
}
# The page's policy forbids every request, so an attempt at one shows as a violation.
RECORD_TROUBLE = """() => {
    window.trouble = [];
    window.alert = console.error = console.warn = (message) => trouble.push(String(message));
    addEventListener("error", (event) => trouble.push(event.message));
    addEventListener("securitypolicyviolation", (event) => trouble.push(event.blockedURI));
}"""
# WebDriver cannot emulate a medium, so the rules for print are turned on where they stand.
APPLY_PRINT_RULES = """
for (const rule of [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules])) {
    if (rule.media) rule.media.mediaText = rule.media.mediaText.replace("print", "all").replace("screen", "print");
}
dispatchEvent(new Event("beforeprint"));
"""


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"no {names[0]} on PATH")


def start(name):
    """A WebDriver session. Both programs are named, so that Selenium downloads neither."""
    webdriver = pytest.importorskip("selenium.webdriver")
    if name == "chromium":
        launch, options = webdriver.Chrome, webdriver.ChromeOptions()
        options.binary_location = _program("chromium", "chromium-browser")
        service = webdriver.ChromeService(_program("chromedriver"))
        options.arguments.extend(CHROMIUM_FLAGS)
    else:
        launch, options = webdriver.Firefox, webdriver.FirefoxOptions()
        options.binary_location = _program("firefox-esr", "firefox")
        service = webdriver.FirefoxService(_program("geckodriver"))
        options.add_argument("--headless")
        options.preferences.update(FIREFOX_PREFERENCES)
    options.enable_bidi = True
    driver = launch(options, service)
    driver.script.add_preload_script(RECORD_TROUBLE)
    return driver


class Page:
    """The one tab of a browser. Elements are named by CSS selectors."""

    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script
        self.tab, self.size = driver.current_window_handle, {}

    def open(self, path, width=DESKTOP, height=720):
        self._set_size(width, height)
        self.driver.get(path.as_uri())
        return self

    def resize(self, width):
        """Change the width, and wait until the page has answered."""
        self._set_size(width, self.size["height"])
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def lay_out_for_a4(self):
        """The page gives itself the paper's width, so any window that is wider will do."""
        self.run(APPLY_PRINT_RULES)
        assert self.find("body").rect["width"] <= A4

    def _set_size(self, width, height):
        if self.size != (size := {"width": width, "height": height}):
            self.driver.browsing_context.set_viewport(context=self.tab, viewport=size)
            self.size = size

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """The text of each match that is displayed, with its white space evened out."""
        script = "return [...document.querySelectorAll(arguments[0])].filter((each) => each.checkVisibility())"
        return [" ".join(text.split()) for text in self.run(script + ".map((each) => each.innerText)", selector)]

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def click(self, selector, x=0, y=0):
        """Click with the mouse, this far from the element's centre."""
        self.mouse(selector, x, y).click().perform()

    def mouse(self, selector, x=0, y=0):
        from selenium.webdriver import ActionChains

        self.run("arguments[0].scrollIntoView({ block: 'center' })", element := self.find(selector))
        return ActionChains(self.driver, duration=0).move_to_element_with_offset(element, x, y)
