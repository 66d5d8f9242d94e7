<?xml version="1.0"?>
<!-- A pallet, 1.2 by 0.8 by 0.144 m. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/shapes.xacro"/>
  <xacro:property name="rgb" value="0.8 0.68 0.5"/>

  <xacro:macro name="deck" params="name y">
    <xacro:box name="${name}" at="0 ${y} 0.133" size="1.2 0.11 0.022"/>
  </xacro:macro>

  <xacro:macro name="runner" params="name y">
    <xacro:box name="${name}" at="0 ${y} 0.011" size="1.2 0.1 0.022"/>
    <xacro:box name="${name}_0" at="-0.53 ${y} 0.061" size="0.14 0.1 0.078"/>
    <xacro:box name="${name}_1" at="0 ${y} 0.061" size="0.14 0.1 0.078"/>
    <xacro:box name="${name}_2" at="0.53 ${y} 0.061" size="0.14 0.1 0.078"/>
  </xacro:macro>

  <model name="pallet">
    <link name="body">
      <xacro:deck name="d0" y="-0.345"/>
      <xacro:deck name="d1" y="-0.17"/>
      <xacro:deck name="d2" y="0"/>
      <xacro:deck name="d3" y="0.17"/>
      <xacro:deck name="d4" y="0.345"/>
      <xacro:runner name="r0" y="-0.35"/>
      <xacro:runner name="r1" y="0"/>
      <xacro:runner name="r2" y="0.35"/>
      <xacro:box name="tie0" at="-0.53 0 0.111" size="0.14 0.8 0.022"/>
      <xacro:box name="tie1" at="0 0 0.111" size="0.14 0.8 0.022"/>
      <xacro:box name="tie2" at="0.53 0 0.111" size="0.14 0.8 0.022"/>
    </link>
  </model>
</sdf>
