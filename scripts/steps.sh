# shellcheck shell=bash
# How the scripts report.

step() {
    printf '\n==> %s\n' "$*" >&2
}

fail() {
    echo "Error: $*" >&2
    exit 1
}

# need COMMAND REMEDY
need() {
    command -v "$1" >/dev/null || fail "$1 is not on PATH: install $2"
}
