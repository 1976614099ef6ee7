import json
from pathlib import Path

TYPES = {
    "server": {"host": str, "port": int, "debug": bool},
    "database": {"url": str, "timeout_ms": int, "replicas": list},
}


def main() -> None:
    settings = json.loads(Path("settings.json").read_text())
    for section, fields in TYPES.items():
        if settings[section].keys() != fields.keys():
            raise SystemExit(f"{section} must have just {', '.join(fields)}")
        for name, kind in fields.items():
            if type(settings[section][name]) is not kind:
                raise SystemExit(f"{section}.{name} must be {kind.__name__}")
    print("started")


if __name__ == "__main__":
    main()
