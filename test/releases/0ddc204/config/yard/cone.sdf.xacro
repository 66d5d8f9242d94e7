<?xml version="1.0"?>
<!-- A traffic cone. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/shapes.xacro"/>
  <xacro:property name="rgb" value="1 0.36 0.08"/>

  <model name="cone">
    <link name="body">
      <xacro:box name="base" at="0 0 0.02" size="0.38 0.38 0.04" rgb="0.16 0.17 0.19"/>
      <xacro:cone name="foot" at="0 0 0.39" radius="0.15" length="0.7"/>
      <xacro:cone name="band" at="0 0 0.522" radius="0.098" length="0.444" rgb="0.95 0.95 0.95"/>
      <xacro:cone name="tip" at="0 0 0.604" radius="0.066" length="0.288"/>
    </link>
  </model>
</sdf>
