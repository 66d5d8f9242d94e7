# The compiled library, `bm_sensors.core.native`. colcon, pip and make all build this file.
cmake_minimum_required(VERSION 3.21)
project(bm_sensors_native CXX)

find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)

# From pip, because the pybind11 of Ubuntu 24.04 and earlier cannot read the arrays of NumPy 2.
execute_process(
  COMMAND "${Python3_EXECUTABLE}" -c "import pybind11; print(pybind11.get_include())"
  OUTPUT_VARIABLE pybind11_headers OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR
    "${Python3_EXECUTABLE} has no pybind11. Install requirements.txt there (docs/install.md).")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
Python3_add_library(native MODULE WITH_SOABI ${sources})
target_compile_features(native PRIVATE cxx_std_17)
target_include_directories(native PRIVATE .)
target_include_directories(native SYSTEM PRIVATE "${pybind11_headers}")
target_link_libraries(native PRIVATE Threads::Threads)
set_target_properties(native PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
# Optimised in every build type, as colcon sets none. Fused multiply-adds would round differently
# on each instruction set.
set(BM_SENSORS_OPTIMISATION -O2 CACHE STRING "The compiled library's level of optimisation")
target_compile_options(native PRIVATE
  ${BM_SENSORS_OPTIMISATION} -ffp-contract=off -fno-math-errno -Wall -Wextra)
# These let loops with comparisons use vector instructions. They change no result, and add no library.
target_compile_options(native PRIVATE -fopenmp-simd -fno-trapping-math)
# The caster's many short loops over axes and lanes must be unrolled, and its small functions inlined.
if(BM_SENSORS_OPTIMISATION STREQUAL "-O2")
  set(options -O3 $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)
  set_source_files_properties(caster/cast.cpp caster/tree.cpp PROPERTIES COMPILE_OPTIONS "${options}")
endif()
