"""Someone at a browser."""

from contextlib import contextmanager

PATIENCE_MS = 30_000
"""It only turns a hang into a failure."""
_DESKTOP = {"width": 1280, "height": 720}


class Visitor:
    """`page` is its first tab. `expected` holds parts of the console errors that the test brings about."""

    def __init__(self, browser, stack):
        self.stack = stack
        self.requests, self.errors, self.expected = [], [], []
        context = browser.new_context(viewport=_DESKTOP, locale="en-GB")
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda request: self.requests.append(request.url))
        context.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        context.on("weberror", lambda error: self.errors.append(error.error.stack))
        self.page = context.new_page()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.context.close()

    @contextmanager
    def watched(self):
        self.requests, self.errors, self.expected = [], [], []
        yield
        # Away from whatever the test left on show, which would go on being read.
        self.page.evaluate("location.hash = '/nowhere'")
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.set_viewport_size(_DESKTOP)
        for error in self.errors:
            assert any(part in error for part in self.expected), f"The console has an error: {error}"
        for url in self.requests:
            assert url.startswith(f"{self.stack.url}/"), f"A request left the origin: {url}"
            assert self.stack.token not in url.partition("#")[0], f"A request's address has the token: {url}"

    def open(self, address):
        """Signed in."""
        if self.page.url == "about:blank":
            self.page.add_init_script(f"sessionStorage.setItem('queueing.token', '{self.stack.token}')")
        self.page.goto(f"{self.stack.url}/#{address}")
        return self.page

    def sign_in_as(self, role, tenant, **fields):
        """With a new token for the tenant's namespace."""
        body = {"name": f"{tenant.name}-{role}", "role": role, "namespaces": [tenant.name], **fields}
        token = self.stack.http.post("/v1/tokens", json=body).raise_for_status().json()["token"]
        self.page.goto(f"{self.stack.url}/#token={token}")
        return self.page

    def panel(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def tab_to(self, target):
        node = target.element_handle()
        for _ in range(60):
            self.page.keyboard.press("Tab")
            if node.evaluate("node => node === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")
