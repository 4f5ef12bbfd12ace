"""Writes a small valid input for each parser, for the fuzzer to start from."""

import io
import json
import sqlite3
import sys
from pathlib import Path

import numpy as np
from PIL import Image

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS))
import writers  # noqa: E402

points = np.float32([[1.5, -2, 3, 200], [-4.25, 5, -6, 7]])
choices = {"pcd": b"c", "ply": b"y", "npy": b"n", "las": b"l"}
seeds = []
for name, write in writers.SCAN_FILES.items():
    content = write(points)
    seeds.append(
        choices.get(name[-3:].lower(), b"x")
        + (content.encode() if isinstance(content, str) else content)
    )
header = b"cFIELDS x y z t\nSIZE 4 4 4 1\nTYPE F F F U\nCOUNT 1 1 1 1\nWIDTH 1\nHEIGHT 1\nDATA "
(geometry,) = (
    sqlite3.connect(TESTS / "data/format-1.map").execute("SELECT geometry FROM places").fetchone()
)
image = io.BytesIO()
Image.fromarray(np.arange(256, dtype="u1").reshape(16, 16)).save(image, "png")
posed = {"token": "a", "translation": [1, 2, 3], "rotation": [1, 0, 0, 0]}
links = {
    f"{name}_token": "a" for name in ("log", "scene", "sample", "ego_pose", "calibrated_sensor")
}
shot = {**links, "timestamp": 5, "prev": "c"}
files = {"a": "samples/LIDAR_TOP/a", "b": "samples/RADAR_FRONT/b", "c": "sweeps/RADAR_FRONT/c"}
tables = [
    [{"token": "a", "location": "here"}],
    [{"token": "a", "name": "one", "log_token": "a"}],
    [{"token": "a", "scene_token": "a"}],
    [posed],
    [posed],
    [{**shot, "token": token, "filename": file} for token, file in files.items()],
]
seeds += [
    b"u" + "\n".join(map(json.dumps, tables)).encode(),
    b"s" + header[1:] + b"binary\n" + bytes(43),
    b"m1 0 0 0\n0 1 0 0\n0 0 1 0\n",
    b"kP0: 1\nTr: 1 0 0 0 0 1 0 0 0 0 1 0\n",
    b"h" + np.int32([2, 0, 1, 1, 1, *[-1] * 31, 0, *[-1] * 31]).tobytes(),
    header + b"ascii\n1 2 3 4\n",
    header + b"binary_compressed\n\x0e\0\0\0\x0d\0\0\0\x0c" + bytes(13),
    b"t0.5\n1e9\n",
    b"p1 0 0 0 0 1 0 0 0 0 1 0\n",
    b"ptime,x,y,z,qx,qy,qz,qw\n1,0,0,0,0,0,0,1\n2,1,0,0,0,0,1,0\n",
    b"pt x y z roll pitch heading angvel_z\n1 0 0 0 0 0 0 0\n",
    b"p#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m],q_RS_w [],q_RS_x [],q_RS_y [],q_RS_z"
    b"\n1,0,0,0,1,0,0,0\n",
    b"psec;nsec;r11;r12;r13;tx;r21;r22;r23;ty;r31;r32;r33;tz\n1;5;1;0;0;0,5;0;1;0;0;0;0;1;0\n",
    b"t2011-09-26 13:02:25.5\n2011-09-26T13:02:26+00:00\n",
    b"x,0,1,2\n0,1.5,,3\n",
    b"x# format: x [mm] y [mm] z [mm]\n1\t2\t3\n",
    b"xVersion,LiDAR Index,X,Y,Z\n47M,0,0\n0,0,1,2,3\n",
    b"ffloat64x3 " + points[:, :3].astype("f8").tobytes(),
    b"L" + writers.las(points, {2112: b'PROJCS["a",UNIT["ft",0.3048]],VERT_CS[UNIT["m",1]]'}),
    b"L" + writers.las(points, {34735: np.uint16([1, 1, 0, 1, 3076, 0, 1, 9002]).tobytes()}),
    header.replace(b"DATA", b"VIEWPOINT 1 2 3 1 0 0 0\nDATA") + b"ascii\n1 2 3 4\n",
    b"g" + geometry,
    b"d" + writers.npy(points),
    b"r" + image.getvalue(),
]
for number, seed in enumerate(seeds):
    (Path(sys.argv[1]) / f"seed-{number}").write_bytes(seed)
