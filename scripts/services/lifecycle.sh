# shellcheck shell=bash disable=SC2154 # with-services sets data_dir
# Starts, awaits and stops the services and the command.

readonly startup_seconds=180
declare -A service_pids=() ready_lines=() stop_signals=()
command_pid=
export SAGAMILL_SERVICE_PIDS=

# start_service NAME STOP_SIGNAL READY_LINE FUNCTION [ARG...]
# FUNCTION runs in the service's own empty folder and ends by exec-ing the server, which so keeps the pid.
start_service() {
  local name=$1
  stop_signals[$name]=$2
  ready_lines[$name]=$3
  shift 3
  mkdir -m 700 "$data_dir/$name"
  : >"$data_dir/$name.log"

  # A process group of its own: Ctrl-C must not take a server from under a command that is still shutting down.
  set -m
  (cd "$data_dir/$name" || exit; "$@") </dev/null &>>"$data_dir/$name.log" &
  service_pids[$name]=$!
  set +m
  SAGAMILL_SERVICE_PIDS+="${SAGAMILL_SERVICE_PIDS:+ }$name=$!"
}

# Reads the server's own log, because an open port could be someone else's.
await_service() {
  local name=$1 deadline=$((SECONDS + startup_seconds))
  until grep -qF "${ready_lines[$name]}" "$data_dir/$name.log"; do
    if ! is_running "${service_pids[$name]}"; then
      report "$name" 'exited while starting'
      return 1
    elif ((SECONDS >= deadline)); then
      report "$name" "was not ready after $startup_seconds s"
      return 1
    fi
    sleep 0.1
  done
}

run_command() {
  local name status=0
  # In the background, as bash holds traps back during a foreground command; env lets Ctrl-C reach it again.
  env --default-signal=INT,QUIT -- "$@" <&0 &
  command_pid=$!
  wait "$command_pid" || status=$?
  command_pid=

  for name in "${!service_pids[@]}"; do
    is_running "${service_pids[$name]}" || report "$name" 'exited before the command did'
  done
  return "$status"
}

stop_everything() {
  local name
  # A second signal gives up on a command that ignores the first, but the servers still stop.
  trap 'kill -KILL "$command_pid" 2>/dev/null || true' HUP INT TERM
  if [[ -n $command_pid ]]; then
    kill -TERM "$command_pid" || true
    wait "$command_pid" || true
  fi

  trap '' HUP INT TERM
  for name in "${!service_pids[@]}"; do
    kill -s "${stop_signals[$name]}" -- "-${service_pids[$name]}" || true
  done
  wait
} 2>/dev/null

is_running() {
  kill -0 "$1" 2>/dev/null
}

# report NAME PROBLEM
report() {
  echo "$1 $2. Its log ends:"
  tail -n 40 "$data_dir/$1.log"
} >&2
