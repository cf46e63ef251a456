# shellcheck shell=bash disable=SC2154 # credentials.sh sets tls_*
# PostgreSQL, as durable as in production.

postgres_install() {
  [[ -x $(postgres_bin)/initdb ]] || install_packages postgresql
}

# Debian keeps the server's programs off the PATH, in a folder for each version.
postgres_bin() {
  if command -v initdb >/dev/null; then
    dirname "$(realpath "$(command -v initdb)")"
  else
    printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1 | xargs dirname
  fi
}

postgres_start() {
  local port user=sagamill password
  claim_ports port
  password=$(random_password)
  export SAGAMILL_DATABASE_URL="postgres://$user:$password@127.0.0.1:$port/postgres?sslmode=disable"
  # INT disconnects clients, where TERM would wait for them.
  start_service postgres INT 'ready to accept connections' postgres_serve "$port" "$user" "$password"
}

postgres_serve() {
  local port=$1 user=$2 password=$3 bin as_owner=()
  bin=$(postgres_bin)
  echo "$password" >password
  install -m 600 "$tls_key" server.key
  install -m 600 "$tls_certificate" server.crt
  if ((EUID == 0)); then
    chown -R postgres: .
    as_owner=(setpriv --reuid postgres --regid postgres --init-groups)
  fi

  # Not SCRAM, whose key stretching would slow every connection of a debug build.
  "${as_owner[@]}" "$bin/initdb" --pgdata data --username "$user" --pwfile password --auth password \
    --encoding UTF8 --locale C.UTF-8 --no-sync
  cat >>data/postgresql.conf <<CONF
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
fsync = on
synchronous_commit = on
max_connections = 400
shared_buffers = 512MB
max_wal_size = 4GB
ssl = on
ssl_key_file = '$PWD/server.key'
ssl_cert_file = '$PWD/server.crt'
CONF
  exec "${as_owner[@]}" "$bin/postgres" -D data
}
