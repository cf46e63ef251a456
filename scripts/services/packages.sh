# shellcheck shell=bash
# Installs the Debian packages that are missing.

# install_packages PACKAGE...
install_packages() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here: install the equivalent of ${missing[*]} and run this again." >&2
    return 1
  fi
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  echo "Installing ${missing[*]}" >&2
  {
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
  } </dev/null >&2
}

# need_command COMMAND PACKAGE
need_command() {
  command -v "$1" >/dev/null || install_packages "$2"
}
