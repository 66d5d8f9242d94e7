<?xml version="1.0"?>
<!-- A counterbalance forklift that faces +x, with its forks 0.5 m up. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/shapes.xacro"/>
  <xacro:property name="rgb" value="0.98 0.72 0.08"/>

  <xacro:macro name="side" params="side y">
    <xacro:cylinder name="${side}_front" at="0.42 ${0.5*y} 0.34" radius="0.34" length="0.24" rpy="1.5708 0 0" rgb="0.1 0.1 0.1"/>
    <xacro:cylinder name="${side}_hub" at="0.42 ${0.5*y} 0.34" radius="0.18" length="0.26" rpy="1.5708 0 0" rgb="0.8 0.8 0.8"/>
    <xacro:cylinder name="${side}_rear" at="-0.85 ${0.48*y} 0.27" radius="0.27" length="0.2" rpy="1.5708 0 0" rgb="0.1 0.1 0.1"/>
    <xacro:cylinder name="${side}_cap" at="-0.85 ${0.48*y} 0.27" radius="0.14" length="0.22" rpy="1.5708 0 0" rgb="0.8 0.8 0.8"/>
    <xacro:box name="${side}_post" at="0.54 ${0.48*y} 1.48" size="0.06 0.06 1.3" rpy="0 -0.1 0" rgb="0.16 0.17 0.19"/>
    <xacro:box name="${side}_pillar" at="-0.78 ${0.48*y} 1.5" size="0.06 0.06 1.25" rgb="0.16 0.17 0.19"/>
    <xacro:box name="${side}_rail" at="0.92 ${0.32*y} 1.25" size="0.12 0.09 2.3" rgb="0.16 0.17 0.19"/>
    <xacro:box name="${side}_fork" at="1.6 ${0.22*y} 0.48" size="1.15 0.1 0.04" rgb="0.16 0.17 0.19"/>
  </xacro:macro>

  <model name="forklift">
    <link name="body">
      <xacro:box name="chassis" at="-0.2 0 0.55" size="1.7 1.06 0.6"/>
      <xacro:cylinder name="counterweight" at="-0.95 0 0.72" radius="0.53" length="0.8"/>
      <xacro:box name="bonnet" at="-0.4 0 0.95" size="0.9 0.9 0.22"/>
      <xacro:box name="seat" at="-0.25 0 1.1" size="0.5 0.5 0.1" rgb="0.16 0.17 0.19"/>
      <xacro:box name="backrest" at="-0.52 0 1.38" size="0.1 0.5 0.55" rpy="0 -0.15 0" rgb="0.16 0.17 0.19"/>
      <xacro:box name="dash" at="0.5 0 1.02" size="0.25 0.9 0.35" rgb="0.16 0.17 0.19"/>
      <xacro:cylinder name="column" at="0.36 0 1.28" radius="0.025" length="0.35" rpy="0 -0.6 0" rgb="0.16 0.17 0.19"/>
      <xacro:cylinder name="steering" at="0.26 0 1.43" radius="0.17" length="0.03" rpy="0 -0.6 0" rgb="0.16 0.17 0.19"/>
      <xacro:box name="roof" at="-0.15 0 2.12" size="1.35 1.04 0.06" rgb="0.16 0.17 0.19"/>
      <xacro:cylinder name="beacon" at="-0.7 0.3 2.21" radius="0.05" length="0.12" rgb="1 0.45 0.05"/>
      <xacro:box name="mast_top" at="0.92 0 2.35" size="0.1 0.7 0.1" rgb="0.16 0.17 0.19"/>
      <xacro:box name="mast_tie" at="0.92 0 1.3" size="0.06 0.7 0.08" rgb="0.16 0.17 0.19"/>
      <xacro:cylinder name="ram" at="0.9 0 1.2" radius="0.035" length="2.2" rgb="0.75 0.76 0.78"/>
      <xacro:box name="carriage" at="1.02 0 0.75" size="0.06 0.95 0.45" rgb="0.16 0.17 0.19"/>
      <xacro:side side="left" y="1"/>
      <xacro:side side="right" y="-1"/>
    </link>
  </model>
</sdf>
