<?xml version="1.0"?>
<!-- The walls of an office, a store room and a living room. The front door is at the origin. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="shapes.xacro"/>
  <xacro:property name="rgb" value="0.88 0.85 0.78"/>

  <!-- A wall between two x and two y. One that starts above the floor is a lintel. -->
  <xacro:macro name="wall" params="name x0 x1 y0 y1 z0:=0">
    <xacro:box name="${name}" at="${(x0 + x1)/2} ${(y0 + y1)/2} ${(z0 + 2.6)/2}"
               size="${x1 - x0} ${y1 - y0} ${2.6 - z0}"/>
  </xacro:macro>

  <model name="house">
    <static>true</static>
    <link name="outer_walls">
      <xacro:wall name="north" x0="-10" x1="0" y0="3.8" y1="4"/>
      <xacro:wall name="south" x0="-10" x1="0" y0="-4" y1="-3.8"/>
      <xacro:wall name="west" x0="-10" x1="-9.8" y0="-3.8" y1="3.8"/>
      <xacro:wall name="east_1" x0="-0.2" x1="0" y0="-3.8" y1="-0.7"/>
      <xacro:wall name="front_door" x0="-0.2" x1="0" y0="-0.7" y1="0.7" z0="2.1"/>
      <xacro:wall name="east_2" x0="-0.2" x1="0" y0="0.7" y1="3.8"/>
    </link>
    <link name="inner_walls">
      <xacro:wall name="between" x0="-9.8" x1="-5.82" y0="-0.06" y1="0.06"/>
      <xacro:wall name="middle_1" x0="-5.82" x1="-5.7" y0="-3.8" y1="-1.5"/>
      <xacro:wall name="store_door" x0="-5.82" x1="-5.7" y0="-1.5" y1="-0.5" z0="2.1"/>
      <xacro:wall name="middle_2" x0="-5.82" x1="-5.7" y0="-0.5" y1="1.45"/>
      <xacro:wall name="office_door" x0="-5.82" x1="-5.7" y0="1.45" y1="2.55" z0="2.1"/>
      <xacro:wall name="middle_3" x0="-5.82" x1="-5.7" y0="2.55" y1="3.8"/>
    </link>
  </model>
</sdf>
