<?xml version="1.0"?>
<!-- A broadleaf tree. -->
<sdf version="1.10" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/shapes.xacro"/>
  <xacro:property name="rgb" value="0.3 0.48 0.21"/>

  <model name="tree">
    <link name="body">
      <xacro:cylinder name="trunk" at="0 0 2" radius="0.25" length="4" rgb="0.36 0.27 0.2"/>
      <xacro:sphere name="crown0" at="0 0 5.6" radius="1.9"/>
      <xacro:sphere name="crown1" at="0.5 1.5 4.7" radius="1.4" rgb="0.33 0.5 0.22"/>
      <xacro:sphere name="crown2" at="-0.6 -1.5 4.9" radius="1.5" rgb="0.27 0.45 0.2"/>
      <xacro:sphere name="crown3" at="-1.4 0.4 4.4" radius="1.2" rgb="0.36 0.53 0.24"/>
      <xacro:sphere name="crown4" at="0.2 0.5 6.9" radius="1.2" rgb="0.35 0.52 0.23"/>
    </link>
  </model>
</sdf>
