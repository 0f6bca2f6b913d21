#!/bin/sh
# Usage: setup.sh [--redis] [COMMAND...]
# Makes a fresh clone ready, then runs COMMAND. The machine's own Node and Redis are used when they will do.
set -eu
cd "$(dirname "$0")/.."
export PATH="$PWD/.tools/bin:$PWD/node_modules/.bin:$PATH" TURBO_TELEMETRY_DISABLED=1

# The source runs as TypeScript, which some distributions build Node without.
has_node() {
  node -e 'const [major, minor] = process.versions.node.split(".").map(Number);
    process.exit(process.features.typescript && (major > 22 || minor >= 22) ? 0 : 1)'
}
has_redis() { redis-server --version 2>/dev/null | grep -Eq ' v=([7-9]|[1-9][0-9])\.'; }

has_node || sh scripts/install-tool.sh "Node.js 24 (or 22.22 and up) from https://nodejs.org" nodejs=24 node npm npx
if [ "${1:-}" = --redis ]; then
  shift
  has_redis || sh scripts/install-tool.sh "Redis 7 or later (apt install redis-server, brew install redis)" \
    redis-server=8 redis-server redis-cli
fi
hash -r

installed=node_modules/.package-lock.json
if [ ! -e $installed ] || [ package-lock.json -nt $installed ]; then
  npm ci --include=dev --ignore-scripts --prefer-offline --no-audit --no-fund --no-dry-run >&2
fi

exec "$@"
