<?xml version="1.0"?>
<!-- A 14 kg differential drive. base_footprint is on the ground, between the wheels. -->
<robot name="demo_robot" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:property name="wheel_radius" value="0.08"/>
  <xacro:property name="wheel_separation" value="0.42"/>

  <material name="orange"><color rgba="0.95 0.45 0.1 1"/></material>
  <material name="black"><color rgba="0.12 0.12 0.14 1"/></material>
  <material name="steel"><color rgba="0.7 0.72 0.75 1"/></material>
  <material name="blue"><color rgba="0.15 0.35 0.7 1"/></material>

  <!-- A link of one uniform solid. ix, iy and iz are its moments of inertia per kilogram. -->
  <xacro:macro name="solid" params="name mass ix iy iz material xyz rpy *shape">
    <link name="${name}">
      <visual>
        <origin xyz="${xyz}" rpy="${rpy}"/>
        <geometry><xacro:insert_block name="shape"/></geometry>
        <material name="${material}"/>
      </visual>
      <collision>
        <origin xyz="${xyz}" rpy="${rpy}"/>
        <geometry><xacro:insert_block name="shape"/></geometry>
      </collision>
      <inertial>
        <origin xyz="${xyz}" rpy="${rpy}"/>
        <mass value="${mass}"/>
        <inertia ixx="${mass*ix}" iyy="${mass*iy}" izz="${mass*iz}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
    </link>
  </xacro:macro>

  <xacro:macro name="box" params="name mass x y z material xyz:='0 0 0'">
    <xacro:solid name="${name}" mass="${mass}" material="${material}" xyz="${xyz}" rpy="0 0 0"
                 ix="${(y*y + z*z)/12}" iy="${(x*x + z*z)/12}" iz="${(x*x + y*y)/12}">
      <box size="${x} ${y} ${z}"/>
    </xacro:solid>
  </xacro:macro>

  <xacro:macro name="cylinder" params="name mass r h material rpy:='0 0 0'">
    <xacro:solid name="${name}" mass="${mass}" material="${material}" xyz="0 0 0" rpy="${rpy}"
                 ix="${r*r/4 + h*h/12}" iy="${r*r/4 + h*h/12}" iz="${r*r/2}">
      <cylinder radius="${r}" length="${h}"/>
    </xacro:solid>
  </xacro:macro>

  <xacro:macro name="mount" params="child xyz parent:=base_link">
    <joint name="${child.replace('_link', '_joint')}" type="fixed">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${xyz}"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="wheel" params="side sign">
    <xacro:cylinder name="${side}_wheel_link" mass="0.7" r="${wheel_radius}" h="0.04"
                    material="black" rpy="${pi/2} 0 0"/>
    <joint name="${side}_wheel_joint" type="continuous">
      <parent link="base_link"/>
      <child link="${side}_wheel_link"/>
      <origin xyz="0 ${sign*wheel_separation/2} 0"/>
      <axis xyz="0 1 0"/>
    </joint>
  </xacro:macro>

  <!-- Chassis -->
  <link name="base_footprint"/>
  <xacro:box name="base_link" mass="10" x="0.5" y="0.36" z="0.16" material="orange" xyz="-0.07 0 0.06"/>
  <xacro:mount child="base_link" parent="base_footprint" xyz="0 0 ${wheel_radius}"/>
  <xacro:wheel side="left" sign="1"/>
  <xacro:wheel side="right" sign="-1"/>
  <xacro:solid name="caster_link" mass="0.2" ix="6.4e-4" iy="6.4e-4" iz="6.4e-4" material="steel"
               xyz="0 0 0" rpy="0 0 0">
    <sphere radius="0.04"/>
  </xacro:solid>
  <xacro:mount child="caster_link" xyz="-0.26 0 ${0.04 - wheel_radius}"/>
  <xacro:box name="bumper_link" mass="0.3" x="0.04" y="0.46" z="0.06" material="black"/>
  <xacro:mount child="bumper_link" xyz="0.2 0 0.01"/>
  <xacro:cylinder name="mast_link" mass="0.6" r="0.02" h="0.5" material="steel"/>
  <xacro:mount child="mast_link" xyz="-0.1 0 0.39"/>

  <!-- Sensors. The mast stands in the 2D LiDAR's blind quarter. -->
  <link name="imu_link"/>
  <xacro:mount child="imu_link" xyz="-0.05 0 0.08"/>
  <xacro:cylinder name="scan_link" mass="0.2" r="0.035" h="0.08" material="black"/>
  <xacro:mount child="scan_link" xyz="0.13 0 0.18"/>
  <xacro:cylinder name="points_link" mass="0.8" r="0.05" h="0.08" material="blue"/>
  <xacro:mount child="points_link" parent="mast_link" xyz="0 0 0.29"/>
  <xacro:box name="sonar_link" mass="0.02" x="0.02" y="0.045" z="0.02" material="blue"/>
  <xacro:mount child="sonar_link" xyz="0.19 0 0.11"/>
  <xacro:cylinder name="gps_link" mass="0.1" r="0.04" h="0.02" material="steel"/>
  <xacro:mount child="gps_link" xyz="-0.26 0 0.15"/>
</robot>
