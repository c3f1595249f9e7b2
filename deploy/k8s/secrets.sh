#!/usr/bin/env bash
# Prints the Secrets malkus-token and malkus-tls, for `kubectl apply -f -`.
#
#   secrets.sh FOLDER [NAMESPACE]
#
# FOLDER keeps token, tls.crt and tls.key, and what it lacks is made: a random token, and a
# self-signed certificate for a year that names both Services and localhost. Clients need the first
# two files. Keep the folder out of version control.
set -euo pipefail

folder=${1:?usage: secrets.sh FOLDER [NAMESPACE]}
namespace=${2:-malkus}
umask 077
mkdir -p "$folder"
cd "$folder"

[[ -s token ]] || openssl rand -hex 32 >token
if [[ ! -e tls.crt && ! -e tls.key ]]; then
  names=DNS:localhost
  for name in malkus{,-headless}{,".$namespace"{,.svc,.svc.cluster.local}}; do names+=,DNS:$name; done
  openssl ecparam -genkey -name prime256v1 -noout -out tls.key
  openssl req -x509 -key tls.key -days 365 -subj /CN=malkus -addext "subjectAltName=$names" \
    -addext basicConstraints=critical,CA:FALSE -out tls.crt
fi

token=$(base64 -w0 token)
certificate=$(base64 -w0 tls.crt)
key=$(base64 -w0 tls.key)
cat <<END
apiVersion: v1
kind: Secret
metadata: {name: malkus-token, namespace: $namespace}
data:
  token: $token
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata: {name: malkus-tls, namespace: $namespace}
data:
  tls.crt: $certificate
  tls.key: $key
END
