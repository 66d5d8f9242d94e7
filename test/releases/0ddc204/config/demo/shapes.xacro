<?xml version="1.0"?>
<!-- Coloured solids for the demo's SDF models. Each goes inside a <link>, and is seen and felt. -->
<sdf xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="solid" params="name at rpy rgb *shape">
    <visual name="${name}">
      <pose>${at} ${rpy}</pose>
      <geometry><xacro:insert_block name="shape"/></geometry>
      <material><diffuse>${rgb} 1</diffuse></material>
    </visual>
    <collision name="${name}_collision">
      <pose>${at} ${rpy}</pose>
      <geometry><xacro:insert_block name="shape"/></geometry>
    </collision>
  </xacro:macro>

  <xacro:macro name="box" params="name at size rgb:=^ rpy:='0 0 0'">
    <xacro:solid name="${name}" at="${at}" rpy="${rpy}" rgb="${rgb}">
      <box><size>${size}</size></box>
    </xacro:solid>
  </xacro:macro>

  <xacro:macro name="cylinder" params="name at radius length rgb:=^ rpy:='0 0 0'">
    <xacro:solid name="${name}" at="${at}" rpy="${rpy}" rgb="${rgb}">
      <cylinder><radius>${radius}</radius><length>${length}</length></cylinder>
    </xacro:solid>
  </xacro:macro>

  <xacro:macro name="cone" params="name at radius length rgb:=^">
    <xacro:solid name="${name}" at="${at}" rpy="0 0 0" rgb="${rgb}">
      <cone><radius>${radius}</radius><length>${length}</length></cone>
    </xacro:solid>
  </xacro:macro>

  <xacro:macro name="sphere" params="name at radius rgb:=^">
    <xacro:solid name="${name}" at="${at}" rpy="0 0 0" rgb="${rgb}">
      <sphere><radius>${radius}</radius></sphere>
    </xacro:solid>
  </xacro:macro>
</sdf>
