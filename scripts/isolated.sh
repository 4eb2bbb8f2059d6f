#!/bin/sh
# Usage: isolated.sh COMMAND...
# Runs a command in a network namespace that has only loopback, set up for a local Ray cluster. Linux only.
# Left to itself, Ray asks cloud metadata addresses where it runs, and listens on the host's routable address.
set -eu
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
echo 'max_workers: 0' >"$home/ray_bootstrap_config.yaml" # with this file in its home, Ray asks no cloud

as_root=
[ "$(id -u)" = 0 ] || as_root=--map-root-user
HOME=$home RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 \
    unshare --net $as_root sh -c 'ip link set lo up && exec "$@"' sh "$@"
