#!/usr/bin/env bash
# Checks that the committed tree can be used from outside: by feature, packaged, and from a git URL.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# One folder for all the projects below, so that they share other people's crates.
CARGO_TARGET_DIR=$(mkdir -p "${CARGO_TARGET_DIR:-target}" && cd "$_" && pwd)
export CARGO_TARGET_DIR CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false

# project NAME: enters a new project with the locked versions of other people's crates.
project() {
  cargo new --quiet --vcs none "$scratch/$1"
  cd "$scratch/$1"
  cp "$root/Cargo.lock" .
}

echo "== Every published crate packages"
# In a used folder, cargo can take an earlier package of the same version for this one. It would also
# verify each by building all that it depends on afresh, so the next step verifies them instead.
cargo package --quiet --locked --no-verify --target-dir "$scratch/packaged" \
  --workspace --exclude=harness-{benches,examples,tests}
project on-packages
mkdir packages src/bin
printf '%s\n' '[workspace]' 'members = ["packages/harness-*"]' '[patch.crates-io]' >packages/patch
for package in "$scratch"/packaged/package/harness-*.crate; do
  # With the time of unpacking, so that no earlier build is taken for this one.
  tar -xmzf "$package" -C packages
  folder=$(basename "$package" .crate)
  echo "${folder%-*} = { path = \"packages/$folder\" }" >>packages/patch
done
version=${folder##*-}
cat - packages/patch >>Cargo.toml <<TOML
harness-core = { version = "=$version", features = ["testing"] }
harness-sdk = "=$version"
schemars = "1"
serde = { version = "1", features = ["derive"] }
serde_json = "1"
tempfile = "3"
tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
TOML

echo "== Each package builds alone, and so does each of its features"
cargo metadata --no-deps --format-version 1 | python3 -c '
import json, pathlib, sys
for crate in json.load(sys.stdin)["packages"]:
    # The command is built below.
    if crate["name"] in ["on-packages", "harness-cli"]:
        continue
    print(crate["name"])
    files = pathlib.Path(crate["manifest_path"]).with_name("src").rglob("*.rs")
    source = "".join(file.read_text() for file in files)
    for name, turns_on in crate["features"].items():
        # One that only passes a feature on to a sibling is checked there.
        passes_on = all(it.startswith("harness-") or it in crate["features"] for it in turns_on)
        if f"feature = \"{name}\"" in source or not passes_on:
            print(crate["name"], name)
' >features
failed=()
while read -r crate feature; do
  echo "$crate $feature"
  cargo clippy --quiet -p "$crate" --no-default-features --features "$feature" -- -D warnings ||
    failed+=("$crate/$feature")
done <features
if [ ${#failed[@]} -gt 0 ]; then
  echo "These do not build alone: ${failed[*]}" >&2
  exit 1
fi

echo "== The command and other programs run on the packages"
cp "$root"/tests/programs/*.rs src/bin
cargo build --quiet -p on-packages -p harness-cli
"$CARGO_TARGET_DIR/debug/harness" --version
for program in src/bin/*.rs; do
  "$CARGO_TARGET_DIR/debug/$(basename "$program" .rs)"
done

echo "== harness-core is added from a git URL, and stays small"
git init --quiet --bare --initial-branch main "$scratch/harness.git"
git -C "$scratch/harness.git" fetch --quiet --update-shallow "$root" HEAD:refs/heads/main
url=file://$scratch/harness.git
project on-git
cargo add --quiet harness-core --git "$url"
crates=$(cargo tree --edges normal,build --prefix none | cut -d' ' -f1,2 | sort -u | grep -vc '^on-git ')
echo "$crates crates, itself included"
[ "$crates" -le 50 ]
cargo add --quiet serde schemars tokio --features serde/derive,tokio/macros,tokio/rt-multi-thread
sed -n '/^```rust/,/^```$/{/^```/!p}' "$root/harness-core/README.md" >src/main.rs
cargo run --quiet

echo "== The command is installed from a git URL"
cargo install --quiet --debug --locked --git "$url" harness-cli --root "$scratch/installed"
"$scratch/installed/bin/harness" --version
