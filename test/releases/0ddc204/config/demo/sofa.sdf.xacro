<?xml version="1.0"?>
<!-- A sofa that faces +x. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="shapes.xacro"/>
  <xacro:property name="rgb" value="0.2 0.33 0.48"/>

  <model name="sofa">
    <static>true</static>
    <link name="body">
      <xacro:box name="seat" at="0.1 0 0.22" size="0.7 1.9 0.44" rgb="0.3 0.46 0.62"/>
      <xacro:box name="back" at="-0.35 0 0.43" size="0.2 2.3 0.86"/>
      <xacro:box name="left_arm" at="0.1 1.05 0.31" size="0.7 0.2 0.62"/>
      <xacro:box name="right_arm" at="0.1 -1.05 0.31" size="0.7 0.2 0.62"/>
    </link>
  </model>
</sdf>
