import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bm_sensors.core.frames import Pose, cross, quaternion, rotation_about

vectors = st.lists(st.floats(-7, 7), min_size=3, max_size=3).map(np.array)


@given(vectors)
def test_rotation_vectors_and_quaternions_agree_with_scipy(vector):
    expected = Rotation.from_rotvec(vector)
    assert np.allclose(rotation_about(vector), expected.as_matrix(), atol=1e-12)
    found = quaternion(expected.as_matrix())
    assert found[3] >= 0
    assert abs(np.dot(found, expected.as_quat())) > 1 - 1e-12


@given(vectors, vectors, vectors)
def test_poses_use_fixed_axes_and_invert(xyz, rpy, point):
    pose = Pose.from_rpy(xyz, rpy)
    moved = Rotation.from_euler("xyz", rpy).apply(point) + xyz
    assert np.allclose(pose.apply(point), moved)
    assert np.allclose(pose.inverse().apply(moved), point)
    assert np.allclose(cross(xyz, point), np.cross(xyz, point))
