#!/usr/bin/env bash
# Runs the tests that need real servers. It installs what is missing, starts Postgres and Temporal
# on free loopback ports in a scratch folder, and stops them on any exit.
#
#   tests/services.sh [COMMAND...]    a command takes the place of the tests
#
# HARNESS_SERVICES=postgres leaves Temporal out. The command is given:
#
#   HARNESS_POSTGRES_URL        a server that offers TLS, as a user who may create databases
#   HARNESS_POSTGRES_CERTS      a folder with its ca.crt, an unrelated other.crt, and the client.crt
#                               and client.key of the user `certified`
#   HARNESS_POSTGRES_SPARE_URL  a second server, without TLS, for one test at a time to crash
#   HARNESS_POSTGRES_SPARE_CTL  a program that takes `crash` or `start`, and does that to the spare
#   HARNESS_TEMPORAL_ADDRESS    host:port
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
  echo "services.sh: $*" >&2
  exit 1
}

postgres_programs() {
  local initdb
  initdb=$(command -v initdb || printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -1)
  [ -x "$initdb" ] && dirname "$(realpath "$initdb")"
}

install_postgres() {
  if postgres_programs >/dev/null && command -v openssl >/dev/null; then return; fi
  command -v apt-get >/dev/null || fail "install Postgres and openssl, and put initdb on PATH"
  local sudo=()
  [ "$EUID" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -q
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qy postgresql openssl
}

install_temporal() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/harness/temporal
  PATH=$PATH:$prefix/bin
  if command -v temporal >/dev/null; then return; fi
  command -v micromamba >/dev/null || fail "put Temporal's CLI on PATH, or micromamba to install it"
  micromamba create -qy -p "$prefix" --override-channels -c conda-forge temporalio-cli
}

free_port() {
  perl -MIO::Socket::INET -e 'print IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1)->sockport'
}

# certificate NAME SUBJECT [OPTION...]
certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
    -keyout "$certs/$1.key" -out "$certs/$1.crt" -subj "/CN=$2" "${@:3}" 2>"$scratch/openssl.log" ||
    fail "openssl failed: $(cat "$scratch/openssl.log")"
}

# start_postgres NAME PORT [SETTING...] also leaves the program NAME-ctl in the scratch folder.
start_postgres() {
  local data=$scratch/postgres/$1 ctl=$scratch/$1-ctl
  cp -a "$scratch/postgres/empty" "$data"
  printf '%s\n' "listen_addresses = '127.0.0.1'" "port = $2" "unix_socket_directories = ''" \
    "max_connections = 300" "${@:3}" >>"$data/postgresql.conf"
  cat >"$ctl" <<CTL
#!/usr/bin/env bash
cd /
pg_ctl=($(printf '%q ' "${as_owner[@]}" "$programs/pg_ctl" -s -D "$data" -l "$data.log"))
case \$1 in
  start) "\${pg_ctl[@]}" start ;;
  crash) "\${pg_ctl[@]}" stop -m immediate ;;
  *) exit 2 ;;
esac
CTL
  chmod +x "$ctl"
  "$ctl" start || fail "Postgres did not start: $(cat "$data.log")"
}

start_temporal() {
  local port
  port=$(free_port)
  export HARNESS_TEMPORAL_ADDRESS=127.0.0.1:$port
  temporal server start-dev --headless --ip 127.0.0.1 --port "$port" \
    --db-filename "$scratch/temporal.db" >"$scratch/temporal.log" 2>&1 &
  temporal_pid=$!
  local deadline=$((SECONDS + 120))
  until temporal operator namespace describe --namespace default \
    --address "$HARNESS_TEMPORAL_ADDRESS" >/dev/null 2>&1; do
    if ! kill -0 "$temporal_pid" 2>/dev/null || [ $SECONDS -gt $deadline ]; then
      fail "Temporal did not start: $(cat "$scratch/temporal.log")"
    fi
    sleep 0.5
  done
}

stop() {
  set +e
  if [ -n "$temporal_pid" ]; then
    kill -KILL "$temporal_pid"
    wait "$temporal_pid"
  fi
  for ctl in "$scratch"/*-ctl; do "$ctl" crash; done
  rm -rf "$scratch"
} 2>/dev/null

services=${HARNESS_SERVICES:-postgres temporal}
install_postgres
if [[ $services == *temporal* ]]; then install_temporal; fi
programs=$(postgres_programs)

temporal_pid=
scratch=$(mktemp -d)
trap stop EXIT
certs=$scratch/certs
mkdir "$certs" "$scratch/postgres"

certificate ca "harness test CA"
certificate other "another CA"
signed=(-CA "$certs/ca.crt" -CAkey "$certs/ca.key" -addext basicConstraints=critical,CA:FALSE)
certificate server localhost "${signed[@]}" -addext subjectAltName=DNS:localhost
certificate client certified "${signed[@]}"
password=$(openssl rand -hex 16)
echo "$password" >"$scratch/postgres/password"
cp "$certs"/{ca.crt,server.crt,server.key} "$scratch/postgres"
chmod 700 "$certs" "$scratch/postgres"

# Postgres refuses to run as root.
as_owner=(env)
if [ "$EUID" = 0 ]; then
  owner=$(id -un postgres 2>/dev/null || echo nobody)
  as_owner=(runuser -u "$owner" --)
  chmod 711 "$scratch"
  chown -R "$owner" "$scratch/postgres"
fi
(cd / && "${as_owner[@]}" "$programs/initdb" -D "$scratch/postgres/empty" -U harness -E UTF8 \
  --no-locale --no-sync -A scram-sha-256 --pwfile "$scratch/postgres/password" >/dev/null)
printf '%s\n' "hostssl all certified 127.0.0.1/32 cert" "host all all 127.0.0.1/32 scram-sha-256" \
  >"$scratch/postgres/empty/pg_hba.conf"

port=$(free_port)
start_postgres main "$port" "ssl = on" "ssl_ca_file = '../ca.crt'" \
  "ssl_cert_file = '../server.crt'" "ssl_key_file = '../server.key'"
export HARNESS_POSTGRES_URL=postgres://harness:$password@127.0.0.1:$port/postgres
export HARNESS_POSTGRES_CERTS=$certs

port=$(free_port)
start_postgres spare "$port"
export HARNESS_POSTGRES_SPARE_URL=postgres://harness:$password@127.0.0.1:$port/postgres
export HARNESS_POSTGRES_SPARE_CTL=$scratch/spare-ctl

filters=(postgres::)
if [[ $services == *temporal* ]]; then
  start_temporal
  filters+=(temporal::)
fi

[ $# -gt 0 ] || set -- cargo test --workspace --all-features --tests -- --ignored "${filters[@]}"
"$@"
