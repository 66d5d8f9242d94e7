<?xml version="1.0"?>
<!-- A figure in mid-stride that faces +x. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/shapes.xacro"/>
  <xacro:property name="rgb" value="0.7 0.7 0.7"/>

  <xacro:macro name="side" params="side y">
    <xacro:cylinder name="${side}_leg" at="${0.11*y} ${0.09*y} 0.48" radius="0.075" length="0.86" rpy="0 ${-0.26*y} 0" rgb="0.14 0.2 0.34"/>
    <xacro:box name="${side}_boot" at="${0.22*y + 0.05} ${0.09*y} 0.05" size="0.27 0.12 0.1" rgb="0.16 0.17 0.19"/>
    <xacro:sphere name="${side}_shoulder" at="0 ${0.21*y} 1.41" radius="0.065" rgb="0.14 0.2 0.34"/>
    <xacro:cylinder name="${side}_arm" at="${-0.08*y} ${0.23*y} 1.15" radius="0.048" length="0.54" rpy="0 ${0.3*y} 0" rgb="0.14 0.2 0.34"/>
    <xacro:sphere name="${side}_hand" at="${-0.17*y} ${0.23*y} 0.86" radius="0.05" rgb="0.78 0.58 0.45"/>
  </xacro:macro>

  <model name="worker">
    <link name="body">
      <xacro:box name="hips" at="0 0 0.92" size="0.19 0.33 0.16" rgb="0.14 0.2 0.34"/>
      <xacro:box name="vest" at="0 0 1.23" size="0.21 0.36 0.5" rgb="0.82 0.95 0.12"/>
      <xacro:box name="stripe" at="0 0 1.13" size="0.216 0.366 0.05" rgb="0.88 0.88 0.9"/>
      <xacro:cylinder name="neck" at="0 0 1.51" radius="0.05" length="0.1" rgb="0.78 0.58 0.45"/>
      <xacro:sphere name="head" at="0.01 0 1.63" radius="0.1" rgb="0.78 0.58 0.45"/>
      <xacro:sphere name="helmet" at="0 0 1.675" radius="0.104" rgb="0.96 0.96 0.96"/>
      <xacro:cylinder name="brim" at="0.025 0 1.67" radius="0.125" length="0.012" rgb="0.96 0.96 0.96"/>
      <xacro:side side="left" y="1"/>
      <xacro:side side="right" y="-1"/>
    </link>
  </model>
</sdf>
