#!/bin/sh
# Makes what a deployment must keep secret, beside this script: passwords in .env, and in nats/tls a private CA's
# certificate and the nodes' own. It keeps whatever is there already.
#
#   ./secrets.sh [HOST...]
#
# The hosts are the names or IPv4 addresses that the nodes are reached by, besides those of Compose and loopback.
set -eu
cd "$(dirname "$0")"
umask 077

touch .env
names=$(grep -oh 'NATS_[A-Z0-9_]*_PASSWORD' nats/*.conf | sort -u)
for name in $names CLICKHOUSE_PASSWORD GRAFANA_PASSWORD SKILLBUS_ADMIN_KEY; do
  # nats-server would read a value that starts with a digit as a number.
  secret=k$(openssl rand -hex 20)
  grep -q "^$name=" .env || echo "$name=$secret" >>.env
done

if [ -f nats/tls/node.pem ]; then
  [ $# -eq 0 ] || { echo "nats/tls/node.pem exists; remove it to make one for other hosts" >&2; exit 1; }
  exit 0
fi
hosts=DNS:nats-1,DNS:nats-2,DNS:nats-3,DNS:localhost,IP:127.0.0.1
for host in "$@"; do
  case $host in
    "" | *[!A-Za-z0-9.*-]*) echo "\"$host\" is no host name or IPv4 address" >&2; exit 1 ;;
    *[!0-9.]*) hosts=$hosts,DNS:$host ;;
    *) hosts=$hosts,IP:$host ;;
  esac
done

mkdir -p nats/tls
if [ ! -f ca.key ]; then
  openssl ecparam -name prime256v1 -genkey -noout -out ca.key
  openssl req -x509 -new -key ca.key -sha256 -days 3650 -subj "/CN=skillbus CA" -out nats/tls/ca.pem
fi
printf 'subjectAltName=%s\nextendedKeyUsage=serverAuth,clientAuth\n' "$hosts" >nats/tls/node.ext
openssl ecparam -name prime256v1 -genkey -noout -out nats/tls/node.key
openssl req -new -key nats/tls/node.key -subj "/CN=skillbus node" |
  openssl x509 -req -sha256 -days 825 -CA nats/tls/ca.pem -CAkey ca.key -set_serial "0x$(openssl rand -hex 16)" \
    -extfile nats/tls/node.ext -out nats/tls/node.pem
rm nats/tls/node.ext
chmod 644 nats/tls/ca.pem nats/tls/node.pem
