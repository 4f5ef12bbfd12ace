find_package(embree 4 REQUIRED GLOBAL)
polarloc_target(polarloc_sim
  SOURCES episode.cpp indoors.cpp lidar.cpp linear_worlds.cpp radar.cpp radar_paths.cpp reverse_benchmark.cpp
          rig.cpp rig_sampling.cpp roads.cpp scene.cpp scenery.cpp sequence.cpp site.cpp vegetation.cpp
          wide_span_buildings.cpp world.cpp
  PUBLIC polarloc_grids
  PRIVATE embree)
