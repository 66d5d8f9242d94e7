<?xml version="1.0"?>
<!-- A 20 by 12 m hall with four racks, and goods left standing in the aisle between them. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/shapes.xacro"/>
  <xacro:property name="rgb" value="0.8 0.8 0.76"/>
  <xacro:property name="cardboard" value="0.76 0.58 0.36"/>

  <xacro:macro name="bay" params="name x">
    <xacro:box name="${name}_low" at="${x} 0 0.55" size="1.4 0.9 0.8" rgb="${cardboard}"/>
    <xacro:box name="${name}_high" at="${x} 0 1.7" size="1.1 0.8 0.7" rgb="${cardboard}"/>
  </xacro:macro>

  <xacro:macro name="rack" params="name at">
    <link name="${name}">
      <pose>${at} 0 0 0 0</pose>
      <xacro:box name="west" at="-2.5 0 1.3" size="0.08 1 2.6" rgb="0.15 0.3 0.6"/>
      <xacro:box name="east" at="2.5 0 1.3" size="0.08 1 2.6" rgb="0.15 0.3 0.6"/>
      <xacro:box name="low_shelf" at="0 0 0.12" size="5 1 0.06" rgb="0.9 0.45 0.1"/>
      <xacro:box name="high_shelf" at="0 0 1.32" size="5 1 0.06" rgb="0.9 0.45 0.1"/>
      <xacro:bay name="first" x="-1.6"/>
      <xacro:bay name="second" x="0"/>
      <xacro:bay name="third" x="1.6"/>
    </link>
  </xacro:macro>

  <model name="hall">
    <static>true</static>
    <link name="walls">
      <xacro:box name="north" at="0 6.1 2" size="20.4 0.2 4"/>
      <xacro:box name="south" at="0 -6.1 2" size="20.4 0.2 4"/>
      <xacro:box name="east" at="10.1 0 2" size="0.2 12 4"/>
      <xacro:box name="west" at="-10.1 0 2" size="0.2 12 4"/>
    </link>
    <xacro:rack name="rack_a" at="-3.5 2.9"/>
    <xacro:rack name="rack_b" at="3.5 2.9"/>
    <xacro:rack name="rack_c" at="-3.5 -2.9"/>
    <xacro:rack name="rack_d" at="3.5 -2.9"/>
    <link name="pallet">
      <pose degrees="true">-4.5 0.2 0 0 0 15</pose>
      <xacro:box name="boards" at="0 0 0.07" size="1.2 0.8 0.14" rgb="0.6 0.48 0.3"/>
      <xacro:box name="load" at="0 0 0.64" size="1.2 0.8 1" rgb="${cardboard}"/>
    </link>
    <link name="drums">
      <xacro:cylinder name="first" at="0 -0.7 0.45" radius="0.3" length="0.9" rgb="0.1 0.4 0.7"/>
      <xacro:cylinder name="second" at="0.2 -1.4 0.45" radius="0.3" length="0.9" rgb="0.1 0.4 0.7"/>
    </link>
    <link name="crate">
      <xacro:box name="crate" at="4 0.5 0.4" size="0.9 1.2 0.8" rgb="0.3 0.55 0.35"/>
    </link>
  </model>
</sdf>
