#pragma once

#include "polarloc/map_builder.hpp"

namespace polarloc {

/// The places of one input, and the pipeline that describes them.
struct PlaceSource {
  /// Its id range refers to `places`. Its key is a digest of their names, times and poses.
  Session session;
  /// Their ids are their indices, unless they come from a map.
  std::vector<Place> places;
  ScanPipeline pipeline;
};

/// One source, or for a map one for each session that has places. Places that belong to no session
/// come last, with an empty id range.
std::vector<PlaceSource> open_place_sources(const MapInput& input, const Model& model,
                                            const BuildOptions& options);

PlaceSource open_cloud_source(const MergedCloudInput& input, const Model& model,
                              const BuildOptions& options);

/// The session of all of an input's places, whose ids are their indices.
Session create_input_session(const std::filesystem::path& input, std::span<const Place> places,
                             const BuildOptions& options);

}  // namespace polarloc
