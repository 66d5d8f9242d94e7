#!/bin/sh
# run_sanitizers.sh FOLDER: runs test/native under the address and undefined-behaviour sanitizers.
# FOLDER gets a mirror of the package, which links to the sources but has its own compiled library.
set -eu

root=$(realpath "$(dirname "$0")/..")
mirror=$1/mirror
rm -rf "$mirror"
mkdir -p "$mirror"
for name in bm_sensors config msg package.xml srv; do
    cp --recursive --symbolic-link "$root/$name" "$mirror"
done
rm -f "$mirror"/bm_sensors/core/native.*.so

checks=address,undefined,float-cast-overflow
sh "$root/tools/build_native.sh" "$1/build" "$mirror/bm_sensors/core" \
    -DCMAKE_CXX_FLAGS="-fsanitize=$checks -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -g1" \
    -DBM_SENSORS_OPTIMISATION=-Og

# Python itself is not instrumented, so the runtime must be loaded first, and with it the C++
# library whose exceptions it intercepts. Python never frees some of its memory.
cd "$mirror"
LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0 PYTHONPATH="$PWD" \
    python -m pytest --quiet --capture=sys -pno:cacheprovider "$root/test/native"
