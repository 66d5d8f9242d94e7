<?xml version="1.0"?>
<!-- The windows and coping of a wall whose face is y = 0, from x = 0 to 40 and 7 m high. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/shapes.xacro"/>
  <xacro:property name="rgb" value="0.9 0.89 0.86"/>

  <xacro:macro name="window" params="name x">
    <xacro:box name="${name}" at="${x} 0 5.4" size="2.4 0.06 1.3" rgb="0.3 0.42 0.54"/>
    <xacro:box name="${name}_sill" at="${x} 0 4.7" size="2.6 0.3 0.1"/>
    <xacro:box name="${name}_lintel" at="${x} 0 6.1" size="2.6 0.14 0.1"/>
    <xacro:box name="${name}_left" at="${x - 0.4} 0 5.4" size="0.06 0.1 1.3"/>
    <xacro:box name="${name}_right" at="${x + 0.4} 0 5.4" size="0.06 0.1 1.3"/>
  </xacro:macro>

  <model name="trim">
    <link name="body">
      <xacro:box name="coping" at="20 0.1 7.05" size="40.4 0.6 0.3" rgb="0.85 0.84 0.8"/>
      <xacro:box name="plinth" at="20 0 0.2" size="40.1 0.1 0.4" rgb="0.62 0.61 0.58"/>
      <xacro:window name="w0" x="2"/>
      <xacro:window name="w1" x="6"/>
      <xacro:window name="w2" x="10"/>
      <xacro:window name="w3" x="14"/>
      <xacro:window name="w4" x="18"/>
      <xacro:window name="w5" x="22"/>
      <xacro:window name="w6" x="26"/>
      <xacro:window name="w7" x="30"/>
      <xacro:window name="w8" x="34"/>
      <xacro:window name="w9" x="38"/>
    </link>
  </model>
</sdf>
