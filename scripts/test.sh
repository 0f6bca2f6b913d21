#!/bin/sh
# Usage: test.sh quick|slow [OPTION | FILE]...
# Runs the test files that are named, or else the whole suite. An option is one of Node's, written as --name=value.
set -eu
case $1 in
  quick) files='**/!(*.slow).test.ts' ;;
  slow) files='**/*.slow.test.ts' ;;
esac
shift
for argument; do
  case $argument in -*) ;; *) files= ;; esac
done

# Each test file is a process, which would otherwise strip and compile all that it imports.
export NODE_COMPILE_CACHE="$PWD/node_modules/.cache/node"
TEST_CLI=$(node tests/harness/bundle.ts)
export TEST_CLI
exec node --test --test-concurrency=2 --test-timeout=600000 --test-reporter=spec "$@" ${files:+"$files"}
