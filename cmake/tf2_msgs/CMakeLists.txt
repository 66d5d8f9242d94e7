cmake_minimum_required(VERSION 3.21)
project(tf2_msgs)

include(../messages.cmake)
generate_messages_for_python(geometry_msgs)
ament_package()
