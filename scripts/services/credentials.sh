# shellcheck shell=bash disable=SC2154 # with-services sets data_dir
# Throwaway passwords, and one certificate for all the servers.

random_password() {
  openssl rand -hex 16
}

# Sets tls_key and tls_certificate, signed by the authority in SAGAMILL_TEST_CA_FILE.
create_certificate() {
  local dir=$data_dir/tls
  mkdir -m 700 "$dir"
  export SAGAMILL_TEST_CA_FILE=$dir/ca.crt
  tls_key=$dir/server.key
  tls_certificate=$dir/server.crt

  issue_certificate -subj '/CN=Sagamill test authority' -keyout "$dir/ca.key" -out "$SAGAMILL_TEST_CA_FILE" \
    -addext 'basicConstraints=critical,CA:TRUE' -addext 'keyUsage=critical,keyCertSign'
  issue_certificate -subj /CN=localhost -keyout "$tls_key" -out "$tls_certificate" \
    -CA "$SAGAMILL_TEST_CA_FILE" -CAkey "$dir/ca.key" \
    -addext 'subjectAltName=DNS:localhost,IP:127.0.0.1' -addext 'extendedKeyUsage=serverAuth'
}

issue_certificate() {
  local output
  # Without the system's configuration, which would mark every certificate as an authority.
  output=$(openssl req -config /dev/null -x509 -days 30 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 "$@" 2>&1) && return
  echo "$output" >&2
  return 1
}
