#!/usr/bin/env bash
# Runs the client scenarios of the MCP conformance suite, on loopback. It installs the suite under
# target/, with Node 22 from conda-forge if the Node at hand is older.
set -euo pipefail
cd "$(dirname "$0")/.."

version=0.1.16
# The client lacks these two extensions. The script fails if one of them passes.
unsupported=" auth/client-credentials-jwt auth/cross-app-access-complete-flow "

mkdir -p "${CARGO_TARGET_DIR:-target}"
target=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)
if ! node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; then
  [ -x "$target/node-22/bin/node" ] || micromamba create -qy -p "$target/node-22" -c conda-forge nodejs=22
  PATH=$target/node-22/bin:$PATH
fi
folder=$target/mcp-conformance-$version
if [ ! -e "$folder/installed" ]; then
  npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund \
    "@modelcontextprotocol/conformance@$version"
  touch "$folder/installed"
fi
cargo build --workspace --all-features --examples

suite() {
  node --require ./harness-tools/tests/it/mcp/loopback-at-once.cjs \
    "$folder/node_modules/@modelcontextprotocol/conformance/dist/index.js" "$@"
}
scenarios=$(suite list --client | awk '$1 == "-" { print $2 }')
[ -n "$scenarios" ] || { echo "the suite lists no scenario" >&2; exit 1; }

status=0
for scenario in $scenarios; do
  result=passed expected=passed
  # The suite gives the command to a shell, which fills in the variable.
  # shellcheck disable=SC2016
  CLIENT=$target/debug/examples/mcp_conformance suite client --command '"$CLIENT"' \
    --scenario "$scenario" --timeout 120000 >"$folder/last.log" 2>&1 || result=failed
  [[ $unsupported != *" $scenario "* ]] || expected=failed
  if [ $result = $expected ]; then
    echo "$scenario: $result, as expected"
  else
    cat "$folder/last.log"
    echo "$scenario: $result, UNEXPECTEDLY"
    status=1
  fi
done
exit $status
