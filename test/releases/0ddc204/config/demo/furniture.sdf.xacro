<?xml version="1.0"?>
<!-- The house's wooden furniture. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="shapes.xacro"/>

  <xacro:macro name="legs" params="x y height rgb:=^">
    <xacro:box name="leg_1" at="${x} ${y} ${height/2}" size="0.05 0.05 ${height}"/>
    <xacro:box name="leg_2" at="${-x} ${y} ${height/2}" size="0.05 0.05 ${height}"/>
    <xacro:box name="leg_3" at="${x} ${-y} ${height/2}" size="0.05 0.05 ${height}"/>
    <xacro:box name="leg_4" at="${-x} ${-y} ${height/2}" size="0.05 0.05 ${height}"/>
  </xacro:macro>

  <xacro:macro name="table" params="name at length width height:=0.72 rgb:='0.66 0.47 0.28'">
    <link name="${name}">
      <pose>${at} 0 0 0 0</pose>
      <xacro:box name="top" at="0 0 ${height + 0.02}" size="${length} ${width} 0.04"/>
      <xacro:legs x="${length/2 - 0.06}" y="${width/2 - 0.06}" height="${height}"/>
    </link>
  </xacro:macro>

  <xacro:macro name="chair" params="name at facing rgb:='0.75 0.3 0.22'">
    <link name="${name}">
      <pose degrees="true">${at} 0 0 0 ${facing}</pose>
      <xacro:box name="seat" at="0 0 0.44" size="0.44 0.44 0.04"/>
      <xacro:box name="back" at="-0.2 0 0.68" size="0.04 0.44 0.44"/>
      <xacro:legs x="0.19" y="0.19" height="0.42"/>
    </link>
  </xacro:macro>

  <xacro:macro name="shelves" params="name at facing rgb:='0.5 0.35 0.22'">
    <link name="${name}">
      <pose degrees="true">${at} 0 0 0 ${facing}</pose>
      <xacro:box name="left" at="0 0.78 0.9" size="0.4 0.04 1.8"/>
      <xacro:box name="right" at="0 -0.78 0.9" size="0.4 0.04 1.8"/>
      <xacro:box name="low" at="0 0 0.1" size="0.4 1.52 0.04"/>
      <xacro:box name="middle" at="0 0 0.7" size="0.4 1.52 0.04"/>
      <xacro:box name="high" at="0 0 1.3" size="0.4 1.52 0.04"/>
      <xacro:box name="books" at="0 0.3 0.86" size="0.25 0.7 0.28" rgb="0.25 0.45 0.6"/>
    </link>
  </xacro:macro>

  <model name="furniture">
    <static>true</static>
    <!-- Office -->
    <xacro:table name="desk" at="-8 3.4" length="1.8" width="0.7"/>
    <xacro:chair name="desk_chair" at="-8 2.9" facing="100"/>
    <xacro:shelves name="office_shelves" at="-7.8 0.3" facing="90"/>
    <!-- Store room -->
    <xacro:shelves name="store_shelves_1" at="-9.55 -1.4" facing="0"/>
    <xacro:shelves name="store_shelves_2" at="-8.6 -3.55" facing="90"/>
    <xacro:shelves name="store_shelves_3" at="-6.8 -3.55" facing="90"/>
    <xacro:table name="workbench" at="-7.7 -1.7" length="1.4" width="0.7" height="0.85"/>
    <!-- Living room -->
    <xacro:table name="dining_table" at="-1.6 2.4" length="1.6" width="0.9"/>
    <xacro:chair name="chair_1" at="-2 3.1" facing="-90"/>
    <xacro:chair name="chair_2" at="-1.2 3.1" facing="-90"/>
    <xacro:chair name="chair_3" at="-2 1.7" facing="90"/>
    <xacro:chair name="chair_4" at="-1.1 1.55" facing="110"/>
    <xacro:shelves name="bookcase" at="-4.4 3.55" facing="-90"/>
    <xacro:table name="coffee_table" at="-2.8 -2" length="1.1" width="0.6" height="0.38"/>
  </model>
</sdf>
