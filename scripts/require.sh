#!/bin/sh
# Usage: require.sh PROGRAM [BIN]
# Installs a program that is not on the PATH, with the package manager that is there, and starts no service.
# PROGRAM is redis-server, prometheus, promtool, chromium, ip, wrk or ensurepip (Python's venv support).
# BIN is a folder on the PATH, for programs that are taken out of their package.
set -eu
program=$1
bin=${2:-}

has() { command -v "$1" >/dev/null 2>&1; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
apt_install() { as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1"; }

# Debian's redis-server and prometheus packages start a service, so the programs are taken without them.
with_apt() {
    as_root apt-get update -qq
    case $program in
    ensurepip) apt_install python3-venv ;;
    ip) apt_install iproute2 ;;
    chromium | wrk) apt_install "$program" ;;
    redis-server)
        apt_install redis-tools
        ln -sf /usr/bin/redis-check-rdb "$bin/redis-server" # the same link as in the redis-server package
        ;;
    prometheus | promtool)
        work=$(mktemp -d)
        trap 'rm -rf "$work"' EXIT
        cd "$work"
        apt-get download -qq "$program" 2>/dev/null || apt-get download -qq prometheus
        dpkg-deb --extract ./*.deb .
        cp "usr/bin/$program" "$bin/"
        ;;
    esac
}

has "$program" && exit
echo "Installing $program, which is missing."
case $program in
redis-server) package=redis ;;
promtool) package=prometheus ;;
ip) package=iproute2 ;;
ensurepip) package=python3 ;;
*) package=$program ;;
esac

if has apt-get; then with_apt
elif has brew; then brew install "$package"
elif has dnf; then as_root dnf install -y "$package"
elif has zypper; then as_root zypper --non-interactive install "$package"
elif has pacman; then as_root pacman -S --noconfirm --needed "$package"
elif has apk; then as_root apk add "$package"
else
    echo "No known package manager is here: install $program and run this again." >&2
    exit 1
fi
