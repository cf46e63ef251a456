# shellcheck shell=bash
# Hands out free TCP ports.

declare -A claimed_ports=()

# claim_ports VARIABLE...
claim_ports() {
  local variable candidate
  for variable; do
    # Below the ephemeral range, so no outgoing connection takes the port before its server binds it.
    while candidate=$((20000 + RANDOM % 12000)); port_is_taken "$candidate"; do :; done
    claimed_ports[$candidate]=1
    printf -v "$variable" %d "$candidate"
  done
}

port_is_taken() {
  [[ -n ${claimed_ports[$1]-} || -n $(ss -Htan "sport = :$1") ]]
}
