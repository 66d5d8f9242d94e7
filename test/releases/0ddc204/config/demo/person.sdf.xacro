<?xml version="1.0"?>
<!-- A rigid figure, 1.75 m tall, that faces +x. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="shapes.xacro"/>
  <xacro:property name="rgb" value="0.5 0.3 0.65"/>

  <model name="person">
    <link name="body">
      <xacro:box name="left_leg" at="0 0.1 0.42" size="0.15 0.15 0.84" rgb="0.2 0.22 0.3"/>
      <xacro:box name="right_leg" at="0 -0.1 0.42" size="0.15 0.15 0.84" rgb="0.2 0.22 0.3"/>
      <xacro:box name="torso" at="0 0 1.17" size="0.24 0.5 0.66"/>
      <xacro:cylinder name="head" at="0 0 1.625" radius="0.09" length="0.25" rgb="0.8 0.62 0.5"/>
    </link>
  </model>
</sdf>
