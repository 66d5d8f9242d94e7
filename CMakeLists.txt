# colcon builds this file directly. setup.py builds it for the messages and the node executables.
cmake_minimum_required(VERSION 3.21)
project(bm_sensors)

include(cmake/messages.cmake)
generate_messages(builtin_interfaces geometry_msgs std_msgs)

# rosidl makes one package per project, so each standard one that is missing needs its own build.
include(ExternalProject)
foreach(package simulation_interfaces tf2_msgs)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    set(prefix "${PROJECT_BINARY_DIR}/${package}_install")
    ExternalProject_Add(${package}
      SOURCE_DIR "${PROJECT_SOURCE_DIR}/cmake/${package}"
      CMAKE_CACHE_ARGS
        "-DBUILD_TESTING:BOOL=OFF"
        "-DCMAKE_BUILD_TYPE:STRING=${CMAKE_BUILD_TYPE}"
        "-DCMAKE_INSTALL_PREFIX:PATH=${prefix}"
        "-DPython3_EXECUTABLE:FILEPATH=${Python3_EXECUTABLE}")
    install(DIRECTORY "${prefix}/" DESTINATION .)
  endif()
endforeach()

# rosidl has already called ament_python_install_package, which allows one call per package.
find_package(ament_cmake_python REQUIRED)
ament_get_python_install_dir(python_folder)
install(DIRECTORY bm_sensors DESTINATION "${python_folder}"
  PATTERN "__pycache__" EXCLUDE PATTERN "*.so" EXCLUDE)

# pytest finds plug-ins by entry points, for which the metadata that rosidl writes has no place.
set(plugin "${PROJECT_BINARY_DIR}/bm_sensors_pytest-0.dist-info")
file(WRITE "${plugin}/METADATA" "Metadata-Version: 2.1\nName: bm_sensors_pytest\nVersion: 0\n")
file(WRITE "${plugin}/entry_points.txt"
  "[pytest11]\nbm_sensors.pytest_plugin = bm_sensors.pytest_plugin\n")
install(DIRECTORY "${plugin}" DESTINATION "${python_folder}")

option(BM_SENSORS_NATIVE "Build the compiled library. pip builds it in a step of its own." ON)
if(BM_SENSORS_NATIVE)
  add_subdirectory(native)
  install(TARGETS native LIBRARY DESTINATION "${python_folder}/bm_sensors/core")
endif()

foreach(folder config launch)
  if(IS_DIRECTORY "${PROJECT_SOURCE_DIR}/${folder}")
    install(DIRECTORY ${folder} DESTINATION share/bm_sensors PATTERN "__pycache__" EXCLUDE)
  endif()
endforeach()

if(NOT DEFINED BM_SENSORS_INTERPRETER)
  set(BM_SENSORS_INTERPRETER "${Python3_EXECUTABLE}")
endif()

function(install_executable path module function)
  set(script "${PROJECT_BINARY_DIR}/executables/${path}")
  configure_file(cmake/executable.in "${script}" @ONLY FILE_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  get_filename_component(folder "${path}" DIRECTORY)
  install(PROGRAMS "${script}" DESTINATION "${folder}")
endfunction()

install_executable(bin/bm-sensors bm_sensors.cli.start main)
install_executable(lib/bm_sensors/world_node bm_sensors.cli.start world_node)
install_executable(lib/bm_sensors/sensor_node bm_sensors.cli.start sensor_node)

ament_package()
