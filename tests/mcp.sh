#!/usr/bin/env bash
# Tests the MCP client against the protocol's reference server, which it installs under target/.
set -euo pipefail
cd "$(dirname "$0")/.."

version=2026.8.31
if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
  apt-get update -q && apt-get install -qy --no-install-recommends nodejs npm
fi

folder=${CARGO_TARGET_DIR:-target}/server-everything-$version
mkdir -p "$folder"
folder=$(cd "$folder" && pwd)
if [ ! -e "$folder/installed" ]; then
  npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund \
    "@modelcontextprotocol/server-everything@$version"
  touch "$folder/installed"
fi

export HARNESS_MCP_EVERYTHING=$folder/node_modules/@modelcontextprotocol/server-everything/dist/index.js
cargo test --workspace --all-features --tests -- --ignored everything::
