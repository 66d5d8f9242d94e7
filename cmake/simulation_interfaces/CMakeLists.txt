# The fields and constants are those of simulation_interfaces 1.5.1 (Jazzy) and 1.6.1 (Kilted).
cmake_minimum_required(VERSION 3.21)
project(simulation_interfaces)

# The build takes a fraction of the time without optimisation, which service calls do not need.
set(CMAKE_BUILD_TYPE None)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(../messages.cmake)
generate_messages_for_python(geometry_msgs std_msgs)
ament_package()
