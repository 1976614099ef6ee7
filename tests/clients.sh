#!/usr/bin/env bash
# Has other people's clients talk to our servers, on loopback. It installs them under target/.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
  apt-get update -q && apt-get install -qy --no-install-recommends nodejs npm
fi

mkdir -p "${CARGO_TARGET_DIR:-target}/clients"
target=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)
npm install --prefix "$target/clients" --ignore-scripts --no-audit --no-fund \
  ai@6.0.343 @ag-ui/client@1.0.5 @agentclientprotocol/sdk@2.12.1 ajv@8.21.0

cargo build --workspace --all-features --bins --examples
# Node looks for packages beside the script.
cp harness-protocols/tests/clients/{acp,web}.mjs "$target/clients"
HARNESS_TEST_SERVER=$target/debug/examples/test-server node --test "$target/clients/web.mjs"
HARNESS=$target/debug/harness node --test "$target/clients/acp.mjs"
