#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing: build tools and Open3D's libraries.
set -eu

packages="g++ python3-dev python3-venv libegl1 libgl1 libidn2-0 libudev1 libusb-1.0-0 libx11-6"

if ! command -v apt-get >/dev/null; then
    echo "No apt-get here. Make sure you have the equivalents of: $packages" >&2
    exit 0
fi

missing=
for package in $packages; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
        grep -qx installed || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

sudo=
[ "$(id -u)" -eq 0 ] || sudo=sudo
echo "Installing:$missing"
# One unreachable package source need not stop the install.
$sudo apt-get update || true
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $missing
