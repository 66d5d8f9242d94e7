<?xml version="1.0"?>
<!-- A quadcopter of 1.24 kg with 10-inch propellers. Its origin is on the ground, between its feet. -->
<sdf version="1.9" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/shapes.xacro"/>

  <xacro:macro name="arm" params="name x y">
    <xacro:box name="${name}_arm" at="${x * 0.08} ${y * 0.08} 0.13" size="0.23 0.02 0.015"
               rpy="0 0 ${x * y * pi / 4}" rgb="0.15 0.15 0.17"/>
    <xacro:box name="${name}_leg" at="${x * 0.16} ${y * 0.16} 0.08" size="0.02 0.02 0.16"
               rgb="0.15 0.15 0.17"/>
  </xacro:macro>

  <xacro:macro name="rotor" params="name number x y direction">
    <link name="${name}_rotor">
      <pose>${x * 0.16} ${y * 0.16} 0.165 0 0 0</pose>
      <inertial>
        <mass>0.01</mass>
        <inertia><ixx>4e-7</ixx><iyy>2e-5</iyy><izz>2.04e-5</izz></inertia>
      </inertial>
      <xacro:box name="blades" at="0 0 0" size="0.254 0.02 0.003" rgb="0.9 0.45 0.1"/>
    </link>
    <joint name="${name}_rotor_joint" type="continuous">
      <parent>base_link</parent>
      <child>${name}_rotor</child>
      <axis><xyz>0 0 1</xyz></axis>
    </joint>
    <plugin filename="gz-sim-multicopter-motor-model-system"
            name="gz::sim::systems::MulticopterMotorModel">
      <jointName>${name}_rotor_joint</jointName>
      <linkName>${name}_rotor</linkName>
      <actuator_number>${number}</actuator_number>
      <turningDirection>${direction}</turningDirection>
      <motorConstant>1e-5</motorConstant>
      <momentConstant>0.018</momentConstant>
      <maxRotVelocity>900</maxRotVelocity>
      <timeConstantUp>0.02</timeConstantUp>
      <timeConstantDown>0.03</timeConstantDown>
      <rotorDragCoefficient>1.5e-4</rotorDragCoefficient>
      <rollingMomentCoefficient>0</rollingMomentCoefficient>
    </plugin>
  </xacro:macro>

  <model name="quadcopter">
    <link name="base_link">
      <inertial>
        <pose>0 0 0.13 0 0 0</pose>
        <mass>1.2</mass>
        <inertia><ixx>0.012</ixx><iyy>0.012</iyy><izz>0.022</izz></inertia>
      </inertial>
      <xacro:box name="hull" at="0 0 0.13" size="0.16 0.1 0.06" rgb="0.85 0.85 0.88"/>
      <xacro:arm name="front_right" x="1" y="-1"/>
      <xacro:arm name="rear_left" x="-1" y="1"/>
      <xacro:arm name="front_left" x="1" y="1"/>
      <xacro:arm name="rear_right" x="-1" y="-1"/>
    </link>
    <xacro:rotor name="front_right" number="0" x="1" y="-1" direction="ccw"/>
    <xacro:rotor name="rear_left" number="1" x="-1" y="1" direction="ccw"/>
    <xacro:rotor name="front_left" number="2" x="1" y="1" direction="cw"/>
    <xacro:rotor name="rear_right" number="3" x="-1" y="-1" direction="cw"/>
  </model>
</sdf>
