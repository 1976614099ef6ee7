#!/usr/bin/env bash
# Has botocore judge our requests to Bedrock, on loopback and with a made-up key. It installs
# botocore under target/.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v openssl >/dev/null || ! python3 -c 'import ensurepip' 2>/dev/null; then
  apt-get update -q && apt-get install -qy --no-install-recommends openssl python3-venv
fi

mkdir -p "${CARGO_TARGET_DIR:-target}"
venv=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)/botocore
python3 -m venv "$venv"
"$venv/bin/pip" install -q botocore==1.45.8

HARNESS_BOTOCORE_PYTHON=$venv/bin/python \
  cargo test --workspace --all-features --tests -- --ignored converse:: chains::
