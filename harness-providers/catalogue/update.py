#!/usr/bin/env python3
"""Writes src/catalogue.json from the price table in litellm's wheel, and from additions.json.

The table is Berri AI's, under the MIT licence, which is copied to LICENSE-litellm. The wheel is
only read as a zip file: nothing in it is installed, imported or run.
"""

import argparse
import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
TABLE = "litellm/model_prices_and_context_window_backup.json"

# litellm's providers and our presets. A name with no vendor finds the first match, so those who
# make models come before those who host them. A local server's window is its own setting.
PRESETS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "gemini",
    "deepseek": "deepseek",
    "zai": "glm",
    "mistral": "mistral",
    "tencent": "hunyuan",
    "groq": "groq",
    "openrouter": "openrouter",
}
SERVICE_TIERS = ["flex", "priority", "ultrafast"]
LONG_CACHES = {"1hr": 3600, "12hr": 12 * 3600}
GUESSED_WINDOW = 128_000
DATED = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d)$")
ON_BEDROCK = re.compile(r"([a-z-]+)\.[a-z]+\.(.+?)(-\d{8})?(-v\d+(:\d+)?)?")


def download(folder: Path) -> Path:
    # Without --only-binary, pip would run a source package's build script.
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, "--dest", str(folder), "litellm"], check=True)
    return next(folder.glob("litellm-*.whl"))


def tidy(number: float) -> float:
    rounded = round(float(number), 6)
    return int(rounded) if rounded.is_integer() else rounded


def stated(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None and value != {}}


def long_input(row: Json, tier: str) -> Json | None:
    for field in row:
        found = re.fullmatch(rf"input_cost_per_token(_above_(\d+)k_tokens){tier}", field)
        if found and row[field]:
            rates: Json = {"above": int(found[2]) * 1000}
            for side in ["input", "output"]:
                usual = row[f"{side}_cost_per_token{tier}"]
                long = row.get(f"{side}_cost_per_token{found[1]}{tier}")
                rates[f"{side}_times"] = tidy(long / usual) if long and usual else 1
            return rates
    return None


def price(row: Json, tier: str = "") -> Json | None:
    def rate(field: str) -> float | None:
        return None if row.get(field + tier) is None else tidy(row[field + tier] * 1e6)

    fresh, output = rate("input_cost_per_token"), rate("output_cost_per_token")
    # What makes music or speech is listed as free because it is not billed by the token.
    if fresh is None or output is None or not (output or row.get("supports_function_calling")):
        return None
    long_caches = (
        {"seconds": seconds, "write": write}
        for life, seconds in LONG_CACHES.items()
        if (write := rate(f"cache_creation_input_token_cost_above_{life}"))
    )
    return stated(
        {
            "input": fresh,
            "output": output,
            # Zero stands for no surcharge: such tokens are billed as fresh input.
            "cache_read": rate("cache_read_input_token_cost") or None,
            "cache_write": rate("cache_creation_input_token_cost") or None,
            "long_cache": next(long_caches, None),
            "long_input": long_input(row, tier) or long_input(row, ""),
        }
    )


def prices(row: Json) -> Json | None:
    standard = price(row)
    tiers = stated({tier: price(row, f"_{tier}") for tier in SERVICE_TIERS})
    return standard and stated(standard | {"tiers": tiers})


def takes_images(row: Json) -> bool | None:
    if "supports_vision" in row:
        return bool(row["supports_vision"])
    return "image" in row["supported_modalities"] if "supported_modalities" in row else None


def takes_images_anywhere(model: str, table: dict[str, Json]) -> bool | None:
    """False if every host that says anything of the model says so. Silence is not a no."""
    name = model.rsplit("/", 1)[-1]
    said = {takes_images(row) for key, row in table.items() if key.rsplit("/", 1)[-1] == name}
    return False if said - {None} == {False} else None


def cache_seconds(row: Json) -> int | None:
    """The table has no such field, but each vendor that sells a longer life has one usual life."""
    if row["litellm_provider"] == "anthropic":
        return 300
    return 1800 if row.get("supports_prompt_cache_breakpoint") else None


def region_times(model: str, row: Json, table: dict[str, Json]) -> Json:
    """How many times the vendor's price each of Bedrock's regions asks, where that differs."""
    own, times = row.get("input_cost_per_token"), {}
    for key, there in table.items():
        found = ON_BEDROCK.fullmatch(key)
        if own and found and found[2] == model and there.get("input_cost_per_token"):
            times[found[1]] = tidy(there["input_cost_per_token"] / own)
    return {region: times[region] for region in sorted(times) if times[region] != 1}


def entry(model: str, row: Json, table: dict[str, Json]) -> Json:
    images = takes_images(row)
    return stated(
        {
            "context_window": int(row.get("max_input_tokens") or 0) or None,
            "max_output_tokens": int(row.get("max_output_tokens") or 0) or None,
            "takes_images": takes_images_anywhere(model, table) if images is None else images,
            "takes_documents": row.get("supports_pdf_input"),
            "cache_seconds": cache_seconds(row),
            "price": prices(row),
            "region_times": region_times(model, row, table),
        }
    )


def is_wanted(model: str, row: Json, today: str) -> bool:
    # Clouds serve a retired model for longer than its vendor. But the names of the small old
    # ones, such as gpt-4, live on as stand-ins on local servers, whose window they would shrink.
    is_retired = row.get("deprecation_date", today) < today
    is_small = (row.get("max_input_tokens") or 0) < GUESSED_WINDOW
    is_regional = row["litellm_provider"] == "tencent" and "/" in model
    return row.get("mode") in ("chat", "responses") and not (is_retired and is_small or is_regional)


def models_of(table: dict[str, Json], additions: dict[str, Json], today: str) -> dict[str, Json]:
    models: dict[str, Json] = {}
    # Of two rows for one model, the one with the provider in its name comes last, and wins.
    for key, row in sorted(table.items(), key=lambda item: "/" in item[0]):
        provider = row.get("litellm_provider")
        model = key.removeprefix(f"{provider}/")
        if provider in PRESETS and is_wanted(model, row, today):
            models[f"{PRESETS[provider]}/{model}"] = entry(model, row, table)
    for name, added in additions.items():
        if not added.pop("source", None):
            sys.exit(f"additions.json: {name} needs a source")
        if added.keys() <= models.get(name, {}).keys():
            print(f"additions.json: the table has {name}, so remove it", file=sys.stderr)
        known = models.setdefault(name, {})
        known |= {field: value for field, value in added.items() if field not in known}

    def adds_nothing(name: str) -> bool:
        undated = models.get(DATED.sub("", name), {}) if DATED.search(name) else {}
        return models[name] | {"region_times": None} == undated | {"region_times": None}

    def place(name: str) -> tuple[int, str]:
        return list(PRESETS.values()).index(name.split("/")[0]), name

    return {name: models[name] for name in sorted(models, key=place) if not adds_nothing(name)}


def as_text(models: dict[str, Json], source: str, today: str) -> str:
    """One model a line, as the crate finds a model's line and parses only that."""
    lines = (f"    {json.dumps(name)}: {json.dumps(model)}" for name, model in models.items())
    head = f'{{\n  "date": "{today}",\n  "source": {json.dumps(source)},\n  "models": {{\n'
    return head + ",\n".join(lines) + "\n  }\n}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheel", type=Path, help="a wheel to read, in place of the newest")
    parser.add_argument("--crate", type=Path, default=HERE.parent, help="the folder to write in")
    args = parser.parse_args()
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(args.wheel or download(Path(folder))) as wheel,
    ):
        table = json.loads(wheel.read(TABLE))
        licence = next(n for n in wheel.namelist() if re.search(r"dist-info/.*LICENSE$", n))
        terms = wheel.read(licence)
    additions = json.loads((HERE / "additions.json").read_text(encoding="utf-8-sig"))
    models = models_of(table, additions, today)
    version = licence.split(".dist-info")[0].replace("-", " ")
    source = f"{version}, copyright Berri AI, MIT licence; written by catalogue/update.py"
    (args.crate / "src/catalogue.json").write_bytes(as_text(models, source, today).encode())
    (args.crate / "catalogue/LICENSE-litellm").write_bytes(terms)
    print(f"{len(models)} models from {version}")


if __name__ == "__main__":
    main()
