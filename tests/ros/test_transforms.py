"""The node's geometry, without the middleware."""

import numpy as np
import pytest
from evo.core import transformations
from evo.core.lie_algebra import so3_exp, so3_log
from polarloc import Error
from polarloc._ros import messages
from polarloc._ros.transforms import TransformBuffer
from ros_peer import create_matrix, create_odometry, create_pose, create_tf

SECOND = 10**9


def create_random_transform(random):
    matrix = transformations.random_rotation_matrix(random.random(3))
    matrix[:3, 3] = random.normal(0, 5, 3)
    return matrix


def translate_x(metres):
    return transformations.translation_matrix([metres, 0, 0])


def test_poses_survive_conversion_at_every_angle():
    random = np.random.default_rng(1)
    axes = [*np.eye(3), [1, -1, 0], [1, 1, 1]]
    poses = [np.eye(4), *(transformations.rotation_matrix(np.pi, axis) for axis in axes)]
    for pose in poses + [create_random_transform(random) for _ in range(100)]:
        converted = create_matrix(messages.create_point(pose), messages.create_quaternion(pose))
        np.testing.assert_allclose(converted, pose, atol=1e-12)
        np.testing.assert_allclose(messages.convert_pose(create_pose(pose)), pose, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_covariance_is_of_the_base_along_the_maps_axes(seed):
    random = np.random.default_rng(seed)
    T_map_sensor, T_sensor_base = create_random_transform(random), create_random_transform(random)
    T_map_base = T_map_sensor @ T_sensor_base
    sensor_errors, base_errors = random.normal(0, 1e-4, (20, 6)), []
    for error in sensor_errors:
        perturbation = transformations.translation_matrix(error[:3])
        perturbation[:3, :3] = so3_exp(error[3:])
        T_true = T_map_sensor @ perturbation @ T_sensor_base
        rotation_error = so3_log(T_true[:3, :3] @ T_map_base[:3, :3].T)
        base_errors.append([*(T_true - T_map_base)[:3, 3], *rotation_error])
    pose = messages.create_pose_with_covariance(
        T_map_sensor, np.cov(sensor_errors.T), T_sensor_base
    )
    expected = np.cov(np.transpose(base_errors))
    np.testing.assert_allclose(pose.covariance.reshape(6, 6), expected, atol=expected.max() / 1000)


@pytest.fixture
def buffer():
    buffer = TransformBuffer(map_frame="map", odom_frame="odom", base_frame="")
    buffer.add_transforms(create_tf("base_link", "lidar", 0, translate_x(1)), is_static=True)
    return buffer


def add_odometry(buffer, seconds, metres):
    buffer.add_transforms(create_tf("odom", "base_link", seconds * SECOND, translate_x(metres)))


def lookup(buffer, seconds, sensor="lidar"):
    return buffer.wait_for_transforms(sensor, int(seconds * SECOND), timeout=0, default_base=sensor)


def test_odometry_is_interpolated_expires_and_restarts_with_the_clock(buffer):
    for seconds in range(100):
        add_odometry(buffer, seconds, metres=2 * seconds)
    assert lookup(buffer, 95.5).odometry.T_frame_sensor[0, 3] == pytest.approx(192)
    assert not lookup(buffer, 80).odometry.is_known
    assert not lookup(buffer, 100).odometry.is_known
    add_odometry(buffer, 94, metres=0)
    assert not lookup(buffer, 95.5).odometry.is_known
    add_odometry(buffer, 96, metres=4)
    assert lookup(buffer, 95.5).odometry.T_frame_sensor[0, 3] == pytest.approx(4)


def test_the_maps_child_is_always_a_frame_without_a_parent(buffer):
    assert (lookup(buffer, 1).root.frame, lookup(buffer, 1).base.frame) == ("base_link",) * 2
    assert lookup(buffer, 1, "other").root.frame == lookup(buffer, 1, "other").base.frame == "other"
    add_odometry(buffer, 1, metres=2)
    buffer.add_transforms(create_tf("map", "base_link", SECOND, np.eye(4)))
    assert lookup(buffer, 1).root.frame == "odom"
    buffer.add_transforms(create_tf("world", "odom", 0, translate_x(4)), is_static=True)
    root = lookup(buffer, 1).root
    assert (root.frame, root.T_frame_sensor[0, 3]) == ("world", 7)
    buffer.add_transforms(create_tf("/camera_init", "/base_link", SECOND, np.eye(4)))
    assert (lookup(buffer, 1).root.frame, lookup(buffer, 1).odometry) == ("camera_init", None)


def test_a_static_transform_from_odom_is_not_odometry(buffer):
    buffer.add_transforms(create_tf("odom", "base_link", 0, np.eye(4)), is_static=True)
    assert (lookup(buffer, 1).root.frame, lookup(buffer, 1).odometry) == ("odom", None)


def test_odometry_of_an_unconnected_body_is_not_taken_for_the_sensors(buffer):
    buffer.add_odometry(create_odometry("start", "imu", SECOND, translate_x(2)))
    assert not lookup(buffer, 1).odometry.is_known
    buffer.add_transforms(create_tf("base_link", "imu", 0, translate_x(-4)), is_static=True)
    assert lookup(buffer, 1).odometry.T_frame_sensor[0, 3] == 7
    with pytest.raises(Error, match="must be the sensor's frame, got 'start'"):
        lookup(buffer, 1, "start")


def test_invalid_transforms_are_ignored_and_a_cycle_is_named(buffer):
    add_odometry(buffer, 1, metres=2)
    add_odometry(buffer, 2, metres=np.nan)
    add_odometry(buffer, 3, metres=4)
    for parent, child in [("lidar", "lidar"), ("", "odom")]:
        buffer.add_transforms(create_tf(parent, child, 2 * SECOND, np.eye(4)))
    root = lookup(buffer, 2).root
    assert (root.frame, root.T_frame_sensor[0, 3]) == ("odom", 4)
    buffer.add_transforms(create_tf("lidar", "odom", 2 * SECOND, np.eye(4)))
    with pytest.raises(Error, match="cycle"):
        lookup(buffer, 2)
