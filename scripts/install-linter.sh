#!/bin/sh
# Usage: install-linter.sh VERSION
# Builds golangci-lint into .tools/, which keeps its dependencies out of go.mod.
set -eu
cd "$(dirname "$0")/.."

version=$1
module=github.com/golangci/golangci-lint/v2

if ! go version -m .tools/golangci-lint 2>/dev/null | grep -q "$module.$version"; then
	echo "Installing golangci-lint $version into .tools/; this takes a few minutes."
	# It cannot check code for a newer Go than built it, so start from this module's.
	toolchain=$(go env GOVERSION)
	GOTOOLCHAIN="${toolchain%%[ -]*}+auto" GOBIN="$PWD/.tools" go install "$module/cmd/golangci-lint@$version"
fi
