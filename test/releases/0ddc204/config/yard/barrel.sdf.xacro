<?xml version="1.0"?>
<!-- A steel drum that stands on its origin. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/shapes.xacro"/>
  <xacro:property name="rgb" value="0.7 0.7 0.7"/>

  <model name="barrel">
    <link name="body">
      <xacro:cylinder name="drum" at="0 0 0.44" radius="0.285" length="0.88"/>
      <xacro:cylinder name="hoop0" at="0 0 0.015" radius="0.298" length="0.025"/>
      <xacro:cylinder name="hoop1" at="0 0 0.3" radius="0.298" length="0.025"/>
      <xacro:cylinder name="hoop2" at="0 0 0.58" radius="0.298" length="0.025"/>
      <xacro:cylinder name="hoop3" at="0 0 0.86" radius="0.298" length="0.025"/>
      <xacro:cylinder name="bung" at="0.17 0 0.885" radius="0.035" length="0.02"/>
    </link>
  </model>
</sdf>
