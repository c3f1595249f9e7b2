#!/bin/bash
# The image's health check: succeeds if the server's /healthz answers 200.
#
# The admin address needs no credentials, whatever the others demand, and bash can ask it without
# curl. It is read from MALKUS_ADMIN or, since the flag wins, from the server's --admin.
set -euo pipefail

address=${MALKUS_ADMIN:-off}
previous=
while IFS= read -rd '' argument; do
  [[ $previous != --admin ]] || address=$argument
  [[ $argument != --admin=* ]] || address=${argument#*=}
  previous=$argument
done </proc/1/cmdline

if [[ $address == off ]]; then
  echo "the health check needs the server's --admin address"
  exit 1
fi
host=${address%:*}
host=${host//[][]/}
case $host in
  0.0.0.0) host=127.0.0.1 ;;
  ::) host=::1 ;;
esac

exec 3<>"/dev/tcp/$host/${address##*:}"
printf 'GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3
read -r _ status reason <&3
echo "$status ${reason%$'\r'}"
[[ $status == 200 ]]
