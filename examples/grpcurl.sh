#!/usr/bin/env bash
# Simulates Lorenz's system on a server, then has it find the equations again in the rows. grpcurl
# learns the API from the server itself. It also needs jq, and takes a token from MALKUS_TOKEN.
#
#   examples/grpcurl.sh 127.0.0.1:50051
set -euo pipefail
address=${1:-127.0.0.1:50051}

# Calls to this machine must not go through a proxy. grpcurl knows only some of its names.
host=${address%:*}
if [[ $(getent ahosts "${host//[][]/}") =~ ^((::ffff:)?127\.|0\.0\.0\.0\ |::1?\ ) ]]; then
  unset HTTPS_PROXY https_proxy
fi

# Sends standard input to that method. grpcurl expands the variable, so `ps` does not show it.
call() {
  local token=()
  # shellcheck disable=SC2016
  [[ -z ${MALKUS_TOKEN:-} ]] || token=(-expand-headers -H 'authorization: Bearer ${MALKUS_TOKEN}')
  # A fit of very many terms can pass the default limit of 4 MiB.
  grpcurl -plaintext -max-msg-sz 2147483647 "${token[@]}" -d @ "$address" "malkus.v1.$1"
}

run=$(call SimulationService/Simulate <<<'{
  "model": {"builtin": "lorenz"},
  "options": {"t_end": 20, "dt": 0.005}
}')
jq -rs '"\(last.summary.statistics.rows) rows of \(first.header.columns | join(", "))"' <<<"$run"

# A chunk's values lie column by column.
jq -s '
  map(.chunk | select(.row_count)) as $chunks
  | first.header.columns
  | to_entries
  | map(.key as $c | {
      name: .value,
      values: [$chunks[] | .values[$c * .row_count:($c + 1) * .row_count][]]
    })
  | {data: [{name: "lorenz", columns: {columns: .}}]}' <<<"$run" |
  call IdentificationService/Fit |
  jq -r '.result.equations[] | "d\(.state)/dt = \(.expression)"'
