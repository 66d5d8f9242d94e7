import math

import pytest

from bm_sensors.core.errors import InputError
from bm_sensors.formats.imu_logs.reader import LogOptions, read_imu_log


def test_a_gyro_unit_in_a_comment_is_not_passed_over(tmp_path):
    rows = "".join(f"{k / 100},180,0,0,0,0,9.81\n" for k in range(5))
    path = tmp_path / "a.csv"
    path.write_text("# gyro in deg/s\nt,gx,gy,gz,ax,ay,az\n" + rows)
    with pytest.raises(InputError, match="'deg/s'; give --gyro-unit"):
        read_imu_log(path, LogOptions())
    log = read_imu_log(path, LogOptions(units={"gyro": "deg/s"}))
    assert log.values[0, 0] == pytest.approx(math.pi)
