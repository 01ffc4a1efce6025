#!/bin/sh
# Usage: lint-js.sh [--write]
# Runs ESLint and the type checker on all JavaScript, and checks that sdk/node/types has the declarations that tsc
# emits from sdk/node/src. They are committed so that `npm pack` needs no tools; --write brings them up to date.
set -eu
cd "$(dirname "$0")/.."

# Node's builds from elsewhere do not look where Debian's packages are.
export NODE_PATH="${NODE_PATH:+$NODE_PATH:}/usr/share/nodejs"

if ! command -v eslint >/dev/null || ! command -v tsc >/dev/null; then
	echo "lint-js: eslint or tsc is missing: run sh scripts/setup.sh all" >&2
	exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Debian has the types of Node's own modules in its nodejs package, which another build of Node displaces.
if [ ! -d .tools/types/node ]; then
	types=/usr/share/nodejs/@types/node
	if [ ! -d $types ]; then
		version=$(apt-cache madison nodejs | awk '/dfsg/ { print $3; exit }')
		echo "Taking @types/node from Debian's nodejs ${version:?run apt-get update first} into .tools/."
		(cd "$scratch" && apt-get download -qq "nodejs=$version" && dpkg-deb -x nodejs_*.deb .)
		types=$scratch$types
	fi
	mkdir -p .tools/types
	cp -RL "$types" .tools/types/node
fi

eslint --format unix --ext .js,.mjs,.cjs --ignore-pattern /dist --ignore-pattern "**/node_modules" .

tsc -p sdk/node --outDir "$scratch/types"
if [ "${1-}" = --write ]; then
	rm -rf sdk/node/types
	cp -R "$scratch/types" sdk/node/types
elif ! diff -ru sdk/node/types "$scratch/types"; then
	echo "lint-js: sdk/node/types is out of date: run sh scripts/lint-js.sh --write" >&2
	exit 1
fi
tsc -p .
