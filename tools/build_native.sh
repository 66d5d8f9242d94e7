#!/bin/sh
# build_native.sh BUILD_FOLDER OUTPUT_FOLDER [CMAKE_ARGUMENTS]: compiles native/ for `python`.
set -eu

build=$1
output=$(realpath "$2")
shift 2
cmake -S "$(dirname "$0")/../native" -B "$build" -G Ninja --log-level=WARNING \
    -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$output" -DPython3_EXECUTABLE="$(command -v python)" "$@"
cmake --build "$build"
