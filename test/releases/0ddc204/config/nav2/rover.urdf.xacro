<?xml version="1.0"?>
<!-- A small differential-drive robot that describes its own sensors, as Gazebo would read them. -->
<robot name="rover" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <!-- Nav2 and slam_toolbox want base_footprint above base_link. robot_localization does not. -->
  <xacro:arg name="footprint" default="true"/>
  <xacro:property name="radius" value="0.05"/>
  <xacro:property name="separation" value="0.34"/>

  <xacro:macro name="part" params="name mass color rpy:='0 0 0' *shape">
    <link name="${name}">
      <visual>
        <origin rpy="${rpy}"/>
        <geometry><xacro:insert_block name="shape"/></geometry>
        <material name="${name}"><color rgba="${color} 1"/></material>
      </visual>
      <collision>
        <origin rpy="${rpy}"/>
        <geometry><xacro:insert_block name="shape"/></geometry>
      </collision>
      <inertial>
        <mass value="${mass}"/>
        <inertia ixx="${mass / 200}" iyy="${mass / 200}" izz="${mass / 100}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
    </link>
  </xacro:macro>

  <xacro:macro name="mount" params="child xyz parent:=base_link">
    <joint name="${child}_joint" type="fixed">
      <parent link="${parent}"/><child link="${child}"/><origin xyz="${xyz}"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="wheel" params="side sign">
    <xacro:part name="${side}_wheel" mass="0.3" color="0.1 0.1 0.1" rpy="${pi / 2} 0 0">
      <cylinder radius="${radius}" length="0.03"/>
    </xacro:part>
    <joint name="${side}_wheel_joint" type="continuous">
      <parent link="base_link"/><child link="${side}_wheel"/>
      <origin xyz="0 ${sign * separation / 2} 0"/><axis xyz="0 1 0"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="noise" params="stddev">
    <x><noise type="gaussian"><stddev>${stddev}</stddev></noise></x>
    <y><noise type="gaussian"><stddev>${stddev}</stddev></noise></y>
    <z><noise type="gaussian"><stddev>${stddev}</stddev></noise></z>
  </xacro:macro>

  <xacro:if value="$(arg footprint)">
    <link name="base_footprint"/>
    <xacro:mount child="base_link" parent="base_footprint" xyz="0 0 ${radius}"/>
  </xacro:if>
  <xacro:part name="base_link" mass="4" color="0.9 0.45 0.1"><box size="0.3 0.3 0.05"/></xacro:part>
  <xacro:wheel side="left" sign="1"/>
  <xacro:wheel side="right" sign="-1"/>
  <xacro:part name="caster" mass="0.05" color="0.6 0.6 0.6"><sphere radius="0.015"/></xacro:part>
  <xacro:mount child="caster" xyz="-0.12 0 ${0.015 - radius}"/>
  <xacro:part name="base_scan" mass="0.2" color="0.1 0.1 0.1">
    <cylinder radius="0.035" length="0.12"/>
  </xacro:part>
  <xacro:mount child="base_scan" xyz="0.05 0 0.085"/>
  <link name="imu_link"/>
  <xacro:mount child="imu_link" xyz="0 0 0.02"/>
  <link name="gps_link"/>
  <xacro:mount child="gps_link" xyz="-0.1 0 0.03"/>

  <gazebo reference="base_scan">
    <sensor name="scan" type="gpu_lidar">
      <topic>scan</topic>
      <update_rate>10</update_rate>
      <lidar>
        <scan>
          <horizontal>
            <samples>360</samples><min_angle>${-pi}</min_angle><max_angle>${pi}</max_angle>
          </horizontal>
        </scan>
        <range><min>0.12</min><max>20</max></range>
        <noise><type>gaussian</type><stddev>0.01</stddev></noise>
      </lidar>
    </sensor>
  </gazebo>
  <gazebo reference="imu_link">
    <sensor name="imu" type="imu">
      <topic>imu</topic>
      <update_rate>100</update_rate>
      <imu>
        <angular_velocity><xacro:noise stddev="0.002"/></angular_velocity>
        <linear_acceleration><xacro:noise stddev="0.02"/></linear_acceleration>
      </imu>
    </sensor>
  </gazebo>
  <gazebo>
    <plugin filename="gz-sim-diff-drive-system" name="gz::sim::systems::DiffDrive">
      <left_joint>left_wheel_joint</left_joint>
      <right_joint>right_wheel_joint</right_joint>
      <wheel_radius>${radius}</wheel_radius>
      <wheel_separation>${separation}</wheel_separation>
      <max_linear_acceleration>2.5</max_linear_acceleration>
      <odom_publish_frequency>50</odom_publish_frequency>
    </plugin>
  </gazebo>
</robot>
