"""The warning about velocity commands that nothing obeys."""

import pytest
from geometry_msgs.msg import Twist, TwistStamped
from scenarios import drive

pytestmark = pytest.mark.live


def test_each_unheard_topic_is_named_once_and_a_stacks_inner_topics_are_not(bench, client):
    obeyed = {"topic": "base/cmd_vel", "type": "twist"}
    scripted = {"motion": drive((0, 0, 0)), "pose": {"xyz": [0, 5, 0]}}
    path = bench.write({"r": {"motion": drive(cmd_vel=obeyed)}, "patrol": scripted})
    client.listen("/cmd_vel_nav", Twist)  # as Nav2's velocity smoother does
    client.node.create_publisher(Twist, "/idle/cmd_vel", 1)
    sent = {"/cmd_vel": Twist, "/patrol/cmd_vel": Twist, "/base/cmd_vel": TwistStamped}
    sent |= {"/cmd_vel_nav": Twist, "/base/cmd_vel_out": Twist}
    publishers = [client.node.create_publisher(kind, topic, 1) for topic, kind in sent.items()]
    timer = client.node.create_timer(0.1, lambda: [p.publish(p.msg_type()) for p in publishers])
    process = client.start("run", path, "--paused")

    client.until(lambda: client.log(process).count("nothing obeys") >= 2)
    client.until(lambda: "/base/cmd_vel expects Twist" in client.log(process))
    client.node.destroy_timer(timer)
    log = client.interrupt(process)
    warnings = sorted(line.split("on ", 1)[1] for line in log.splitlines() if "nothing ob" in line)
    advice = (
        "r obeys Twist on /base/cmd_vel; patrol follows its script, and with "
        "--set entities.patrol.motion.commands=null it obeys /patrol/cmd_vel"
    )
    assert warnings == [f"/cmd_vel; {advice}", f"/patrol/cmd_vel; {advice}"]
    assert log.count("expects Twist") == 1
