"""Kalibr's time shifts: t_imu = t_cam + timeshift_cam_imu, and t_reference = t + time_offset."""

import pytest

from bm_sensors.formats.calibration.camera import read_camera_calibration

CAMERA = "{{intrinsics: [4, 4, 2, 2], resolution: [4, 4], timeshift_cam_imu: {}}}"
NOISE = "".join(
    f"{triad}_{term}: 0\n"
    for triad in ("gyroscope", "accelerometer")
    for term in ("noise_density", "random_walk")
)


@pytest.mark.parametrize("shift", [-0.035, 0.004])
@pytest.mark.parametrize(
    ("kind", "text"), [("camera", "cam0: " + CAMERA), ("imu", NOISE + "time_offset: {}")]
)
def test_adding_the_shift_to_a_stamp_gives_the_capture(bench, kind, text, shift):
    (bench.folder / "kalibr.yaml").write_text(text.format(shift))
    sensor = {"type": kind, "rate": 10, "calibration": {"file": "kalibr.yaml"}}
    found = bench.one(sensor, duration=0.25)
    for sample in (found[0], found[1]):
        assert sample.stamp + round(shift * 1e9) == sample.delivery
        assert sample.stamp >= 0


def test_cameras_on_one_trigger_share_their_stamps_and_a_line_delay_rolls(tmp_path):
    chain = [f"cam{n}: {CAMERA.format(s)}" for n, s in enumerate((-0.00502, -0.00507, -0.02))]
    chain[2] = chain[2].replace("}", ", line_delay: 3e-5}")
    (tmp_path / "a.yaml").write_text("\n".join(chain))
    keys = [read_camera_calibration(tmp_path / "a.yaml", f"cam{n}") for n in range(3)]
    assert [k["calibration"]["time_offset"] for k in keys] == [0.00502, 0.00502, 0.02]
    assert keys[2]["rolling_shutter"] == {"line_time": 3e-5}
