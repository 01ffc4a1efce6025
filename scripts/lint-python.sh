#!/bin/sh
# Lints all Python in the repository, and checks the types of all but the tests.
set -eu
cd "$(dirname "$0")/.."

flake8 .
mypy --python-version 3.9 sdk/python/src sdk/python/tests/typed.py
# The other files are scripts, some with the same name, so each folder is checked by itself.
find . -name '*.py' ! -path './sdk/python/*' ! -path './.*' ! -path '*/node_modules/*' ! -name 'test_*' -exec dirname {} + |
	sort -u | while read -r folder; do mypy "$folder"/*.py; done
