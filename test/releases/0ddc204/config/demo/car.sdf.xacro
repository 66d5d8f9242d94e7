<?xml version="1.0"?>
<!-- A small car that faces +x. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="shapes.xacro"/>
  <xacro:property name="rgb" value="0.72 0.14 0.16"/>

  <xacro:macro name="wheel" params="name at">
    <xacro:cylinder name="${name}" at="${at} 0.31" radius="0.31" length="0.2" rpy="${pi/2} 0 0"
                    rgb="0.1 0.1 0.1"/>
  </xacro:macro>

  <model name="car">
    <static>true</static>
    <link name="body">
      <xacro:box name="body" at="0 0 0.55" size="4 1.7 0.66"/>
      <xacro:box name="windows" at="-0.35 0 1.12" size="2.3 1.5 0.48" rgb="0.2 0.27 0.34"/>
      <xacro:box name="roof" at="-0.45 0 1.39" size="1.6 1.4 0.06"/>
      <xacro:wheel name="front_left" at="1.25 0.8"/>
      <xacro:wheel name="front_right" at="1.25 -0.8"/>
      <xacro:wheel name="rear_left" at="-1.25 0.8"/>
      <xacro:wheel name="rear_right" at="-1.25 -0.8"/>
    </link>
  </model>
</sdf>
