"""Closes loops scan by scan, as a SLAM thread would: close_loops.py SEQUENCE [ODOMETRY]"""

import sys

import polarloc

reader = polarloc.ScanReader(sys.argv[1], odometry=sys.argv[2] if len(sys.argv) > 2 else None)
preprocessor, detector = polarloc.Preprocessor(), polarloc.LoopDetector()
for index, frame in enumerate(reader):
    points = preprocessor.process(frame).points
    description = detector.model.describe(points, up=reader.sequence.up)
    match = detector.update(index, frame.stamp, description)
    if match.accepted and match.best:
        print(index, "revisits", match.best.place.id, "at", *match.best.T_match_query[:3, 3])
