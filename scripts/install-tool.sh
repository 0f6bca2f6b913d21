#!/bin/sh
# Usage: install-tool.sh DESCRIPTION PACKAGE PROGRAM...
# Installs a conda-forge package into .tools, and links the named programs into .tools/bin.
set -eu
description=$1 package=$2
shift 2
name=${package%%=*}

if ! command -v micromamba >/dev/null; then
  echo "This needs $description. Install it, or install micromamba and it will be put in .tools for you." >&2
  exit 1
fi

echo "Installing $package from conda-forge into .tools" >&2
micromamba create --yes --quiet --prefix "$PWD/.tools/$name" --override-channels --channel conda-forge "$package" >&2
mkdir -p .tools/bin
for program; do ln -sf "../$name/bin/$program" .tools/bin/; done
