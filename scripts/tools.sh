# shellcheck shell=bash
# Sourced by the other scripts: where the development tools live, and how they are installed.

# Some tests run programs as another user, who cannot enter root's home.
if [ "$(id -u)" = 0 ]; then
    tools=${MONITOR_DEV_TOOLS:-/opt/monitor-dev}
else
    tools=${MONITOR_DEV_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/monitor-dev}
fi
export MONITOR_TEST_NODE_MODULES=$tools/npm/node_modules
PATH=$PATH:/usr/sbin:$tools/bin:$MONITOR_TEST_NODE_MODULES/.bin:$tools/python/bin:$tools/conda/bin:$tools/lint/bin

have() { command -v "$1" >/dev/null 2>&1; }

# apt_install COMMAND=PACKAGE…: installs the packages whose command is missing.
apt_install() {
    local missing=() as_root=()
    for pair in "$@"; do have "${pair%%=*}" || missing+=("${pair#*=}"); done
    [ ${#missing[@]} -gt 0 ] || return 0
    if ! have apt-get; then
        echo "Please install these, or the tests that need them will be skipped: ${missing[*]}" >&2
        return 0
    fi
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_install NAME PACKAGE…: keeps these conda-forge packages in $tools/NAME. Fails if there is no installer.
conda_install() {
    local prefix=$tools/$1 installer
    shift
    [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || return 0
    installer=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    rm -rf "$prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null || exit
    echo "$*" >"$prefix/.packages"
}

# pip_install PACKAGE…: keeps these in a virtual environment.
pip_install() {
    [ -x "$tools/python/bin/pip" ] || python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install --quiet "$@"
}

# debian_name ARCH: what Debian calls a processor.
debian_name() { if [ "$1" = x86_64 ]; then echo amd64; else echo arm64; fi; }

# cross_compiler ARCH: installs ARCH-linux-gnu-gcc and its C library.
cross_compiler() {
    apt_install "$1-linux-gnu-gcc=gcc-${1/_/-}-linux-gnu" "$1-linux-gnu-gcc=libc6-dev-$(debian_name "$1")-cross"
}

need_compilers() {
    apt_install cc=build-essential
    have cargo || {
        echo "monitor is built with Rust 1.95 or later: install it from https://rustup.rs, and run this again." >&2
        exit 1
    }
}
