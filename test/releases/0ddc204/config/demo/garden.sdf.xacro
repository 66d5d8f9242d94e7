<?xml version="1.0"?>
<!-- Trees, shrubs, and the flower bed inside the ring. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="shapes.xacro"/>

  <xacro:macro name="fir" params="name at height rgb:='0.16 0.38 0.24'">
    <link name="${name}">
      <pose>${at} -0.02 0 0 0</pose>
      <xacro:cylinder name="trunk" at="0 0 0.4" radius="0.13" length="0.8" rgb="0.36 0.25 0.16"/>
      <xacro:cone name="low" at="0 0 ${0.8 + 0.3*height}" radius="${0.26*height}" length="${0.6*height}"/>
      <xacro:cone name="high" at="0 0 ${0.7*height}" radius="${0.18*height}" length="${0.6*height}"/>
    </link>
  </xacro:macro>

  <xacro:macro name="shrub" params="name at radius rgb:='0.3 0.52 0.24'">
    <link name="${name}">
      <xacro:sphere name="leaves" at="${at} ${0.7*radius}" radius="${radius}"/>
    </link>
  </xacro:macro>

  <model name="garden">
    <static>true</static>
    <link name="flower_bed">
      <xacro:cylinder name="soil" at="6.5 0 0.05" radius="2.1" length="0.14" rgb="0.45 0.58 0.3"/>
    </link>
    <xacro:fir name="centre_fir" at="6.5 0" height="4"/>
    <xacro:fir name="fir_1" at="12.3 5.4" height="4.6"/>
    <xacro:fir name="fir_2" at="1.6 5.6" height="3.6"/>
    <xacro:fir name="fir_3" at="12.7 -2.6" height="3.4"/>
    <xacro:fir name="fir_4" at="-7 -5.6" height="3.6"/>
    <xacro:shrub name="shrub_1" at="0.8 -1.9" radius="0.5"/>
    <xacro:shrub name="shrub_2" at="0.8 -3.1" radius="0.5"/>
    <xacro:shrub name="roses_1" at="7.7 0.9" radius="0.3" rgb="0.8 0.35 0.5"/>
    <xacro:shrub name="roses_2" at="5.4 -1" radius="0.3" rgb="0.9 0.7 0.25"/>
  </model>
</sdf>
