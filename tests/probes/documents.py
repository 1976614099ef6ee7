"""The limits on PDFs, notebooks and web pages, and on other answers over HTTP."""

import json
from itertools import chain

from .inputs import MIB, Bytes, edit, flood, nested, notebook, pdf, read, stream
from .servers import Site, response, serving
from .trial import Probe, Trial

TEXT = b"BT /F 9 Tf (some words) Tj ET\n"
PACKED = "/Type/ObjStm/N 1/First 4"


def read_pdf(trial: Trial, content: Bytes, **more: str) -> str:
    return trial.put("f.pdf", content).call(read("f.pdf", **more))


def packed(size: int) -> bytes:
    return stream(chain([b"99 0 ["], flood(size, b"0 "), [b"]"]), PACKED)


def fetch(trial: Trial, site: Site, path: str = "/") -> str:
    with serving(site) as url:
        rule = "--allowedTools=WebFetch(domain:127.0.0.1)"
        return trial.call(("WebFetch", {"url": url + path}), flags=[rule])


def page(content: Bytes) -> Site:
    return lambda *_: response(content, content_type="text/html")


def post_hook(trial: Trial, site: Site) -> str:
    with serving(site) as url:
        hooks = [{"type": "http", "url": url}]
        return trial.settings(hooks={"UserPromptSubmit": [{"hooks": hooks}]}).run()


def log_in(trial: Trial, metadata_bytes: int) -> str:
    """To a server that wants a login, and has much to say of how."""

    def site(path: str, _: bytes) -> Bytes:
        if ".well-known" not in path:
            return response(status=401, www_authenticate="Bearer")
        return response(chain([b'{"a":"'], flood(metadata_bytes)), content_type="application/json")

    with serving(site) as url:
        trial.put(".mcp.json", json.dumps({"mcpServers": {"s": {"url": f"{url}/mcp"}}}))
        return trial.command("mcp", "login", "s", "--trust", "--no-browser")


# fmt: off
PROBES = [
    Probe("PDF: file", lambda t: t.hollow("f.pdf", 640 * MIB, "%PDF-1.5\n").call(read("f.pdf")), "64 MiB"),
    Probe("PDF: a packed stream", lambda t: read_pdf(t, pdf([TEXT], packed(80 * MIB))), "8 MiB"),
    Probe("PDF: packed streams", lambda t: read_pdf(t, pdf([TEXT], *[packed(7 * MIB)] * 46)), "32 in all"),
    Probe("PDF: pages", lambda t: read_pdf(t, pdf([TEXT], pages=10_000), pages="1-"), "20"),
    Probe("PDF: text of a page", lambda t: read_pdf(t, pdf(flood(3 * MIB, TEXT))), "some words", 120_000),
    Probe("PDF: drawing", lambda t: read_pdf(t, pdf(flood(40 * MIB, b"q Q\n"))), "has no text"),
    Probe("PDF: forms", lambda t: read_pdf(t, pdf([TEXT, b"/X Do"], stream([b"/X Do " * 80], "/Subtype/Form"))), "some words"),
    Probe("PDF: nesting", lambda t: read_pdf(t, pdf([TEXT, b"[" * 100_000], nested("[", "", "]", 100_000).encode())), "page 1"),

    Probe("notebook: file", lambda t: t.put("n.ipynb", notebook(flood(640 * MIB))).call(read("n.ipynb")), "nbformat"),
    Probe("notebook: output", lambda t: t.put("n.ipynb", notebook(flood(3000, b"y"))).call(read("n.ipynb"), edit("n.ipynb")), "Edited", 1500),

    Probe("WebFetch: URL", lambda t: fetch(t, page([]), "/" + "x" * 40_000), "4000"),
    Probe("WebFetch: redirects", lambda t: fetch(t, lambda path, _: response(status=302, location=f"{path}x")), "10"),
    Probe("WebFetch: page, part", lambda t: fetch(t, page(flood(50 * MIB, b"word "))), "offset", 22_000),
    Probe("WebFetch: tags", lambda t: fetch(t, page([b"<br>" * 1_300_000, b"<a>" * 700_000])), "200000 tags"),
    Probe("WebFetch: nesting", lambda t: fetch(t, page([nested("<div>", "x", "</div>", 2000).encode()])), "200|deep"),

    Probe("hooks: response", lambda t: post_hook(t, page(flood(40 * MIB))), "4 MiB"),
    Probe("MCP login: answer", lambda t: log_in(t, 10 * MIB), "1 MiB"),
]
# fmt: on
