"""nginx as an HTTP participant."""

from .. import BENCH
from ..stage import Stage, new_port


def start(stage: Stage) -> str:
    """Returns its URL."""
    port = new_port()
    settings = (BENCH / "stub.conf").read_text().replace(":PORT", f":{port}")
    file = stage.write("nginx.conf", settings)
    program = stage.options.cache / "nginx/usr/sbin/nginx"
    nginx = stage.start("nginx", [program, "-e", "stderr", "-p", stage.folder, "-c", file])
    nginx.await_answer(port, "/")
    return f"http://127.0.0.1:{port}"
