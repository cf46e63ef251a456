# shellcheck shell=bash disable=SC2154 # credentials.sh sets tls_*
# Redis, without snapshots: it only holds copies of what is in SQL.

redis_install() {
  need_command redis-server redis-server
}

redis_start() {
  local port tls_port
  claim_ports port tls_port
  export SAGAMILL_REDIS_URL=redis://127.0.0.1:$port
  export SAGAMILL_TEST_REDIS_TLS_URL=rediss://127.0.0.1:$tls_port
  start_service redis KILL 'Ready to accept connections' redis_serve "$port" "$tls_port"
}

redis_serve() {
  exec redis-server --bind 127.0.0.1 --port "$1" --save '' \
    --tls-port "$2" --tls-key-file "$tls_key" --tls-cert-file "$tls_certificate" --tls-auth-clients no
}
