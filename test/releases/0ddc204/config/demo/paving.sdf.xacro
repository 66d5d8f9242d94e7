<?xml version="1.0"?>
<!-- The path from the front door, its ring, and the driveway. Their tops are at z = 0. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="shapes.xacro"/>
  <xacro:property name="rgb" value="0.76 0.74 0.7"/>

  <model name="paving">
    <static>true</static>
    <link name="slabs">
      <xacro:box name="terrace" at="1.9 1.4 -0.05" size="3.8 4.8 0.1"/>
      <xacro:box name="spur" at="5 3 -0.05" size="3 1.6 0.1"/>
      <xacro:cylinder name="ring" at="6.5 0 -0.05" radius="3.8" length="0.1"/>
      <xacro:box name="driveway" at="7.5 -5.5 -0.05" size="13 2.6 0.1" rgb="0.6 0.6 0.6"/>
    </link>
  </model>
</sdf>
