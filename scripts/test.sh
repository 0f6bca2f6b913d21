#!/bin/sh
# Usage: test.sh quick|slow [OPTION | FILE]...
# Runs the test files that are named, or else the whole suite. An option is one of Node's, written as --name=value.
set -eu
# Tests mostly wait, so it takes several files to fill two cores. Slow ones start more processes, and some measure time.
case $1 in
  quick) files='**/!(*.slow).test.ts' at_once=6 ;;
  slow) files='**/*.slow.test.ts' at_once=3 ;;
esac
shift
for argument; do
  case $argument in -*) ;; *) files= ;; esac
done

# Each test file is a process, which would otherwise strip and compile all that it imports.
export NODE_COMPILE_CACHE="$PWD/node_modules/.cache/node"
TEST_CLI=$(node tests/harness/bundle.ts)
export TEST_CLI
exec node --test --test-concurrency=$at_once --test-timeout=600000 --test-reporter=spec "$@" ${files:+"$files"}
