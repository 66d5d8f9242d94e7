<?xml version="1.0"?>
<!-- A battened crate, 1.1 by 0.76 by 0.8 m, that stands on its origin. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/shapes.xacro"/>
  <xacro:property name="rgb" value="0.7 0.7 0.7"/>

  <model name="crate">
    <link name="body">
      <xacro:box name="boards" at="0 0 0.4" size="1.04 0.7 0.78"/>
      <xacro:box name="foot" at="0 0 0.045" size="1.09 0.75 0.09"/>
      <xacro:box name="rim" at="0 0 0.755" size="1.09 0.75 0.09"/>
      <xacro:box name="corner0" at="0.5 0.33 0.4" size="0.1 0.1 0.79"/>
      <xacro:box name="corner1" at="0.5 -0.33 0.4" size="0.1 0.1 0.79"/>
      <xacro:box name="corner2" at="-0.5 0.33 0.4" size="0.1 0.1 0.79"/>
      <xacro:box name="corner3" at="-0.5 -0.33 0.4" size="0.1 0.1 0.79"/>
      <xacro:box name="brace" at="0 0 0.4" size="1.1 0.74 0.09" rpy="0 0.58 0"/>
    </link>
  </model>
</sdf>
