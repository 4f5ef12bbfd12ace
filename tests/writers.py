"""Writes scans and poses as other tools and the public data sets do."""

import io
import json
import struct

import numpy as np

FLIP = np.diag([1.0, -1, -1, 1])
FIRST_NANOSECONDS = 1_691_936_557_000_000_000


def rotation(roll, pitch, yaw):
    (sr, sp, sy), (cr, cp, cy) = np.sin([roll, pitch, yaw]), np.cos([roll, pitch, yaw])
    about_z = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    return about_z @ [[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]] @ [[1, 0, 0], [0, cr, -sr], [0, sr, cr]]


def euler(r):
    return np.arctan2(r[2, 1], r[2, 2]), -np.arcsin(r[2, 0]), np.arctan2(r[1, 0], r[0, 0])


def quaternion(r):
    """x, y, z, w."""
    k = np.zeros((4, 4))
    k[:3, :3] = r + r.T - np.trace(r) * np.eye(3)
    k[3, :3] = k[:3, 3] = r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]
    k[3, 3] = np.trace(r)
    return np.linalg.eigh(k)[1][:, -1]


def transform(shift, angles):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation(*angles), shift
    return pose


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def table(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def records(points, *rest):
    """x, y and z as floats, then the other fields, of which the first is the intensity."""
    packed = np.zeros(len(points), ",".join(["<f4"] * 3 + list(rest)))
    for i in range(4):
        packed[f"f{i}"] = points[:, i]
    return packed.tobytes()


def pcd(points, size=4, viewpoint=None):
    header = f"FIELDS x y z intensity\nSIZE {f'{size} ' * 4}\nTYPE F F F F\nPOINTS {len(points)}\n"
    if viewpoint is not None:
        header += table(
            [["VIEWPOINT", *viewpoint[:3, 3], *np.roll(quaternion(viewpoint[:3, :3]), 1)]]
        )
    return f"{header}DATA binary\n".encode() + points.astype(f"<f{size}").tobytes()


def ply(points, encoding):
    header = f"ply\nformat {encoding} 1.0\ncomment a b c\nelement vertex {len(points)}\n"
    header += "property float x\nproperty float y\nproperty float32 z\nproperty uchar intensity\n"
    header += "element face 0\nproperty list uchar int vertex_indices\nend_header\n"
    return header.encode() + (
        table(points).encode() if encoding == "ascii" else records(points, "u1")
    )


def npy(points):
    buffer = io.BytesIO()
    np.save(buffer, points)
    return buffer.getvalue()


def create_structured_npy(points):
    fields = [("intensity", "u1"), ("rgb", "u1", 3), ("label", "U2"), ("z", "i2")]
    dtype = np.dtype([*fields, ("y", "f8"), ("x", "f4")], align=True)
    array = np.zeros(len(points), dtype)
    array["x"], array["y"], array["z"], array["intensity"] = points.T
    return npy(array)


def las(points, projection_records=None):
    """`projection_records` maps a record id to its payload."""
    vlrs = [
        struct.pack("<2x16sHH32x", b"LASF_Projection", record_id, len(payload)) + payload
        for record_id, payload in (projection_records or {}).items()
    ]
    offset = points[0, :3].round()
    header = b"LASF" + bytes(20) + bytes([1, 2]) + bytes(68)
    header += struct.pack("<HII", 227, 227 + sum(map(len, vlrs)), len(vlrs))
    header += struct.pack("<BHI20x6d48x", 0, 20, len(points), *[1e-3] * 3, *offset) + b"".join(vlrs)
    body = np.zeros(len(points), "3<i4,<u2,6u1")
    body["f0"], body["f1"] = ((points[:, :3] - offset) * 1000).round(), points[:, 3]
    return header + body.tobytes()


def tum(times, poses):
    stamps = [f"{time // 10**9}.{time % 10**9:09}" for time in times]
    return [[t, *p[:3, 3], *quaternion(p[:3, :3])] for t, p in zip(stamps, poses, strict=True)]


def straddled(times, poses):
    """Poses 4 ms before and after each scan, whose mean is the scan's."""
    for time, pose in zip(times, poses, strict=True):
        for sign in (-1, 1):
            yield time + sign * 4_000_000, transform([sign * 0.5, 0, 0], [0, 0, 0]) @ pose


def kitti(root, scans, times, poses):
    camera = transform([0, -0.08, -0.27], [np.pi / 2, -np.pi / 2, 0])
    drive = root / "sequences/04"
    for i, scan in enumerate(scans):
        write(drive / f"velodyne/{i:06}.bin", scan.tobytes())
    write(drive / "times.txt", table([[f"{(time - times[0]) / 1e9:e}"] for time in times]))
    write(drive / "calib.txt", table([["P0:", *[1] * 12], ["Tr:", *camera[:3].flat]]))
    write(root / "poses/04.txt", table(p[:3].flat for p in camera @ poses @ np.linalg.inv(camera)))
    return drive


def nclt(root, scans, times, poses):
    for scan, time in zip(scans, times, strict=True):
        packed = np.zeros(len(scan), "3<u2,2u1")
        packed["f0"] = (((scan @ FLIP)[:, :3] + 100) / 0.005).round()
        write(root / f"2012-01-08/velodyne_sync/{time // 1000}.bin", packed.tobytes())
    rows = [[t // 1000, *p[:3, 3], *euler(p)] for t, p in straddled(times, poses @ FLIP)]
    write(root / "groundtruth_2012-01-08.csv", table([[1, *["nan"] * 6], *rows], ","))
    return root / "2012-01-08"


def mulran(root, scans, times, poses):
    mount = transform([1.7042, -0.021, 1.8047], np.radians([0.0001, 0.0003, 179.6654]))
    for scan, time in zip(scans, times, strict=True):
        write(root / f"sensor_data/Ouster/{time}.bin", scan.tobytes() + bytes(160))
    rows = [[t, *p[:3].flat] for t, p in straddled(times, poses @ np.linalg.inv(mount))]
    write(root / "global_pose.csv", table(rows, ","))
    return root


def boreas(root, scans, times, poses):
    header = "GPSTime,easting,northing,altitude,vel_east,vel_north,vel_up,roll,pitch,heading,"
    rows = [[header + "angvel_z,angvel_y,angvel_x"]]
    for scan, time, pose in zip(scans, times, poses, strict=True):
        write(root / f"lidar/{time // 1000}.bin", records(scan, "f4", "f4", "f4"))
        rows.append([time // 1000, *pose[:3, 3], 0, 0, 0, *euler(pose[:3, :3].T), 0, 0, 0])
    write(root / "applanix/lidar_poses.csv", table(rows, ","))
    return root


def nuscenes(root, scans, times, poses):
    mount = transform([0.94, 0, 1.84], [0, 0, -np.pi / 2])

    def posed(token, pose):
        wxyz = np.roll(quaternion(pose[:3, :3]), 1)
        return {"token": token, "translation": list(pose[:3, 3]), "rotation": list(wxyz)}

    tables = {"sample_data": [], "ego_pose": [], "calibrated_sensor": [posed("mount", mount)]}
    for i, (scan, time, pose) in enumerate(zip(scans, times, poses, strict=True)):
        name = f"samples/LIDAR_TOP/n{-i}__LIDAR_TOP__{time // 1000}.pcd.bin"
        write(root / name, records(scan, "f4", "f4"))
        tables["ego_pose"].append(posed(f"e{i}", pose @ np.linalg.inv(mount)))
        row = {"sample_token": "s", "ego_pose_token": f"e{i}", "calibrated_sensor_token": "mount"}
        row["timestamp"] = time // 1000
        tables["sample_data"] += [
            {**row, "token": f"d{-i}", "filename": name},
            {**row, "token": f"c{i}", "filename": "samples/CAM_FRONT/a.jpg"},
        ]
    tables["sample"] = [{"token": "s", "scene_token": "n"}]
    tables["scene"] = [{"token": "n", "name": "scene-0001", "log_token": "l"}]
    tables["log"] = [{"token": "l", "location": "boston-seaport"}]
    for name, rows in tables.items():
        write(root / f"v1.0-mini/{name}.json", json.dumps(rows))
    return root


def snail_radar(root, scans, times, poses):
    rows = tum(times, poses)
    for scan, row in zip(scans, rows, strict=True):
        write(root / f"20240116/data2/xt32/{row[0]}.pcd", pcd(scan))
    write(root / "full_trajs/20240116/data2/utm50r_T_xt32.txt", table(rows))
    return root / "20240116/data2"


def helipr(sensor, *fields):
    def writer(root, scans, times, poses):
        for scan, time in zip(scans, times, strict=True):
            upgraded = ["f4"] if sensor == "Aeva" and time > 1691936557946849179 else []
            write(root / f"LiDAR/{sensor}/{time}.bin", records(scan, *fields, *upgraded))
        rows = [[time, *row[1:]] for time, row in zip(times, tum(times, poses), strict=True)]
        write(root / f"LiDAR_GT/global_{sensor}_gt.txt", table(rows))
        return root

    return writer


def keyframes(root, scans, times, poses):
    for i, scan in enumerate(scans):
        write(root / f"Scans/{i}.pcd", pcd(scan))
    write(root / "merged.pcd", pcd(scans[0]))
    write(root / "optimized_poses.txt", table(pose[:3].flat for pose in poses))
    return root


LAYOUTS = {
    "kitti": kitti,
    "nclt": nclt,
    "mulran": mulran,
    "boreas": boreas,
    "nuscenes": nuscenes,
    "snail-radar": snail_radar,
    "helipr-ouster": helipr("Ouster", "f4", "u4", "u2", "u2", "u2"),
    "helipr-velodyne": helipr("Velodyne", "f4", "u2", "f4"),
    "helipr-avia": helipr("Avia", "u1", "u1", "u1", "u4"),
    "helipr-aeva": helipr("Aeva", "f4", "f4", "i4", "u1"),
    "plain": keyframes,
}

SCAN_FILES = {
    "a.pcd": pcd,
    "binary.ply": lambda points: ply(points, "binary_little_endian"),
    "ascii.PLY": lambda points: ply(points, "ascii"),
    "single.npy": npy,
    "fortran.npy": lambda points: npy(np.asfortranarray(points, "f8")),
    "structured.npy": create_structured_npy,
    "a.las": las,
    "bare.xyz": table,
    "headed.csv": lambda points: "\ufeffIntensity,Z,Y,X\r\n" + table(points[:, ::-1], ","),
    "european.txt": lambda points: "A title\nx;y;z;i\n" + table(points, ";").replace(".", ","),
}
