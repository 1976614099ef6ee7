import json
import runpy
from pathlib import Path

runpy.run_path("app.py", run_name="__main__")
assert json.loads(Path("settings.json").read_text()) == {
    "server": {"host": "0.0.0.0", "port": 8080, "debug": False},
    "database": {
        "url": "postgres://db.internal/orders",
        "timeout_ms": 2500,
        "replicas": ["db-1.internal", "db-2.internal"],
    },
}, "the settings are not those of settings.ini"
