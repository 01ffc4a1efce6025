#!/bin/sh
# Usage: setup.sh redis|postgres|cc|flake8|mypy|all ...
# Installs those that are missing with the system's package manager, saying so first.
# "all" is everything that the tests can use except a Docker engine, and needs Debian.
set -eu

debian_packages='busybox-static ca-certificates chromium curl eslint flake8 gcc git jq libc6-dev make mypy node-redis node-typescript
nodejs php-cli php-redis procps prometheus python3 python3-build python3-pip python3-redis python3-setuptools python3-typeshed
python3-venv python3-wheel redis-server ruby ruby-redis systemd tini'

have() { command -v "$1" >/dev/null 2>&1; }

die() {
	echo "setup: $*" >&2
	exit 1
}

missing_debian_packages() {
	for package in $debian_packages; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || echo "$package"
	done
	# Builds of Node from elsewhere include npm, and conflict with Debian's.
	have npm || echo npm
}

present() {
	case $1 in
	redis) have redis-server || have valkey-server ;;
	postgres) have initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 ;;
	flake8 | mypy) have "$1" ;;
	cc)
		# A compiler can be there without the C library's headers. CC may hold flags.
		echo '#include <stdlib.h>' | $(go env CC) -E -x c - >/dev/null 2>&1
		;;
	all)
		[ "$manager" = apt-get ] || die "\"all\" knows only Debian's packages: install your system's equivalents of $debian_packages"
		[ -z "$(missing_debian_packages)" ]
		;;
	*) die "unknown tool \"$1\": use redis, postgres, cc, flake8, mypy or all" ;;
	esac
}

describe() {
	case $1 in
	redis) echo redis-server ;;
	postgres) echo "PostgreSQL (for the benchmark's river row)" ;;
	flake8 | mypy) echo "$1" ;;
	cc) echo "a C compiler (for go test -race)" ;;
	all) echo "some of what the tests use" ;;
	esac
}

packages() {
	case $manager:$1 in
	apt-get:redis) echo redis-server ;;
	apt-get:mypy) echo mypy python3-typeshed ;;
	pacman:redis) echo valkey ;;
	dnf:postgres | zypper:postgres) echo postgresql-server ;;
	*:postgres) echo postgresql ;;
	apt-get:cc) echo gcc libc6-dev ;;
	apk:cc) echo gcc musl-dev ;;
	*:cc) echo gcc ;;
	*:all) missing_debian_packages | xargs ;;
	*) echo "$1" ;;
	esac
}

as_root() {
	if [ "$(id -u)" -eq 0 ]; then
		"$@"
	elif have sudo; then
		sudo "$@"
	else
		die "this needs root and there is no sudo: as root, run: $*"
	fi
}

install_packages() {
	case $manager in
	apt-get)
		# One broken source fails the update, though the others may have the package.
		[ -n "$updated" ] || as_root apt-get update -qq || true
		updated=yes
		as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
		;;
	dnf)
		# Newer releases ship Valkey in place of Redis.
		as_root dnf install -y "$@" || { [ "$1" = redis ] && as_root dnf install -y valkey; }
		;;
	apk) as_root apk add --no-cache "$@" ;;
	pacman) as_root pacman -S --needed --noconfirm "$@" ;;
	zypper) as_root zypper --non-interactive install "$@" ;;
	brew) brew install "$@" ;;
	esac
}

manager='' updated=''
for candidate in apt-get dnf apk pacman zypper brew; do
	if have "$candidate"; then
		manager=$candidate
		break
	fi
done

for tool in "$@"; do
	present "$tool" && continue
	name=$(describe "$tool")
	if [ "$tool" = cc ] && [ "$(uname)" = Darwin ]; then
		die "$name is missing: run xcode-select --install"
	fi
	[ -n "$manager" ] || die "$name is missing, and so are apt-get, dnf, apk, pacman, zypper and brew: install it and try again"
	wanted=$(packages "$tool")
	echo "setup: $name is missing; installing $wanted with $manager."
	# shellcheck disable=SC2086 # a list of packages
	install_packages $wanted || die "$manager could not install $wanted: install $name and try again"
	present "$tool" || die "$name is still not usable after installing $wanted: check PATH"
done
