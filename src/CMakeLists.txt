find_package(hwy REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
find_package(TBB REQUIRED GLOBAL)

# From a scan to its polar grid: what the library and the trainer share.
polarloc_target(polarloc_grids
  SOURCES
    core/files.cpp
    descriptor/grid.cpp
    descriptor/grid_spec.cpp
    descriptor/radar_grid.cpp
    descriptor/selective_scan.cpp
    preprocess/ceiling.cpp
    preprocess/diagnose.cpp
    preprocess/geometry.cpp
    preprocess/ground_alignment.cpp
    preprocess/point_kernels.cpp
    preprocess/radar_detections.cpp
    preprocess/radar_sweeps.cpp
    preprocess/terrain.cpp
    preprocess/voxel_grid.cpp
  PUBLIC Eigen3::Eigen fmt::fmt
  PRIVATE hwy::hwy hwy::hwy_contrib nlohmann_json::nlohmann_json)

find_package(liblzf REQUIRED GLOBAL)
find_package(PNG REQUIRED GLOBAL)
find_library(LASZIP_LIBRARY laszip REQUIRED)
find_path(LASZIP_HEADERS laszip/laszip_api.h REQUIRED)
polarloc_target(polarloc_io
  SOURCES
    io/cloud_writer.cpp
    io/column_names.cpp
    io/las.cpp
    io/las_units.cpp
    io/npy.cpp
    io/nuscenes.cpp
    io/nuscenes_radar.cpp
    io/pcd.cpp
    io/ply.cpp
    io/point_frame.cpp
    io/poses.cpp
    io/radar_image.cpp
    io/radar_sequence.cpp
    io/raw_layouts.cpp
    io/records.cpp
    io/scan_file.cpp
    io/scan_directory.cpp
    io/sequence.cpp
    io/table.cpp
    io/text.cpp
    io/text_points.cpp
    io/timestamps.cpp
    io/trajectory.cpp
    io/voxel_set.cpp
  PUBLIC polarloc_grids
  PRIVATE liblzf::liblzf nlohmann_json::nlohmann_json PNG::PNG ${LASZIP_LIBRARY})
target_include_directories(polarloc_io SYSTEM PRIVATE ${LASZIP_HEADERS})

if(POLARLOC_RUNTIME)
  find_package(onnxruntime REQUIRED GLOBAL)
  find_package(SQLite3 3.44 REQUIRED GLOBAL)
  find_package(zstd REQUIRED GLOBAL)
  find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h
    PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
  find_path(USEARCH_HEADERS usearch/index.hpp REQUIRED)
  polarloc_target(polarloc
    SOURCES
      cloud/cloud_orientation.cpp
      cloud/cloud_renderer.cpp
      cloud/cloud_tile.cpp
      cloud/merged_cloud.cpp
      cloud/occlusion_buffer.cpp
      cloud/tile_codec.cpp
      cloud/viewpoint_selection.cpp
      descriptor/model.cpp
      descriptor/operators.cpp
      descriptor/providers.cpp
      descriptor/radar_model.cpp
      descriptor/runner.cpp
      descriptor/transformer_kernels.cpp
      io/frame.cpp
      io/g2o.cpp
      io/scan_reader.cpp
      map/build_lock.cpp
      map/cloud_source.cpp
      map/cloud_tables.cpp
      map/database.cpp
      map/descriptor_index.cpp
      map/duplicate_finder.cpp
      map/frame_check.cpp
      map/geometry_codec.cpp
      map/hnsw_graph.cpp
      map/index.cpp
      map/map.cpp
      map/map_builder.cpp
      map/map_query.cpp
      map/place_database.cpp
      map/place_source.cpp
      map/point_codes.cpp
      map/pose_index.cpp
      map/radar_ranker.cpp
      map/redescribed_places.cpp
      map/schema.cpp
      map/store.cpp
      map/store_state.cpp
      map/trajectory_assignment.cpp
      mapping/gap_bridging.cpp
      mapping/map_alignment.cpp
      mapping/map_assembler.cpp
      mapping/map_export.cpp
      mapping/map_sessions.cpp
      mapping/neighbour_loops.cpp
      mapping/optimize.cpp
      mapping/path_graph.cpp
      mapping/sequence_tracker.cpp
      pipeline/frame_cache.cpp
      pipeline/inspect.cpp
      pipeline/pipeline.cpp
      preprocess/submap.cpp
      registration/bev_correlation.cpp
      registration/correlation_kernels.cpp
      registration/icp.cpp
      registration/neighbour_grid.cpp
      registration/neighbour_kernels.cpp
      registration/normal_equations.cpp
      registration/pose_gate.cpp
      registration/radar_beam.cpp
      registration/radar_icp.cpp
      registration/radar_landmarks.cpp
      registration/radar_signature.cpp
      registration/signature_kernels.cpp
      registration/visibility.cpp
      registration/voxel_correlation.cpp
      registration/yaw.cpp
      tracking/hand_over.cpp
      tracking/keyframe_path.cpp
      tracking/localizer.cpp
      tracking/loop_detector.cpp
      tracking/motion_estimator.cpp
      tracking/pose_belief.cpp
      tracking/pose_graph.cpp
      tracking/pose_graph_solver.cpp
      tracking/temporal_filter.cpp
      tracking/track.cpp
      verification/lidar_measurement.cpp
      verification/lidar_pose_measurer.cpp
      verification/lidar_statistics.cpp
      verification/match.cpp
      verification/register_scans.cpp
      verification/place_graph.cpp
      verification/radar_measurement.cpp
      verification/radar_statistics.cpp
      verification/score_model.cpp
      verification/verifier.cpp
    PUBLIC polarloc_io
    PRIVATE hwy::hwy hwy::hwy_contrib onnxruntime::onnxruntime
            SQLite3::SQLite3 TBB::tbb zstd::libzstd_shared)
  target_include_directories(polarloc SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS} ${USEARCH_HEADERS})
  # In a unity build GCC takes each source for a header, where a private State could not use local types.
  target_compile_options(polarloc PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  polarloc_embed(descriptor/model.cpp models/default-int8.onnx)
  polarloc_embed(verification/score_model.cpp src/verification/score_model.bin
    src/verification/radar_score_model.bin)
  polarloc_embed(descriptor/radar_model.cpp models/radar.onnx)
  include(../cmake/PublicLibrary.cmake)
  add_subdirectory(eval)
endif()

if(POLARLOC_SIMULATOR OR POLARLOC_TRAINER OR POLARLOC_TESTS)
  add_subdirectory(sim)
endif()
if(POLARLOC_SIMULATOR OR POLARLOC_TRAINER)
  add_subdirectory(train)
endif()
