<?xml version="1.0"?>
<!-- A post-and-rail fence round the plot, open at the driveway. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="shapes.xacro"/>
  <xacro:property name="rgb" value="0.92 0.92 0.9"/>

  <xacro:macro name="posts" params="count spacing">
    <xacro:box name="post_${count}" at="${count*spacing} 0 0.58" size="0.12 0.12 1.2"/>
    <xacro:if value="${count > 0}">
      <xacro:posts count="${count - 1}" spacing="${spacing}"/>
    </xacro:if>
  </xacro:macro>

  <xacro:macro name="run" params="name start heading length">
    <link name="${name}">
      <pose degrees="true">${start} 0 0 0 ${heading}</pose>
      <xacro:posts count="${int(length/2.5)}" spacing="${length/int(length/2.5)}"/>
      <xacro:box name="low_rail" at="${length/2} 0 0.32" size="${length} 0.04 0.24"/>
      <xacro:box name="high_rail" at="${length/2} 0 0.88" size="${length} 0.04 0.24"/>
    </link>
  </xacro:macro>

  <model name="fence">
    <static>true</static>
    <xacro:run name="south" start="-11.5 -7" heading="0" length="25.5"/>
    <xacro:run name="east" start="14 -4" heading="90" length="11"/>
    <xacro:run name="north" start="14 7" heading="180" length="25.5"/>
    <xacro:run name="west" start="-11.5 7" heading="-90" length="14"/>
  </model>
</sdf>
