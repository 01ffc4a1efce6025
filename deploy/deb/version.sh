#!/bin/sh
# Turns what `git describe` printed into a Debian version that sorts as the commits do.
# Usage: version.sh DESCRIPTION COMMIT_TIME
set -eu

case $1 in
'' | *[!A-Za-z0-9.+-]*)
	echo "dist: the version \"$1\" must be letters, digits, '.', '+' and '-': give one, as in make dist VERSION=1.2.3" >&2
	exit 2
	;;
esac

# A hash has no order, so an untagged build goes by its commit's time, below every
# release. After a tag, '+' sorts later commits above it and '~' a pre-release below.
echo "$1" | sed -E "
	s/-dirty\$/+dirty/
	/^v?[0-9]+\.[0-9]/!s/^/0.0.0~git$2./
	s/^v//
	s/-([0-9]+)-g([0-9a-f]+)/+git\1.\2/
	s/^([0-9.]+)-/\1~/
	s/-/./g"
