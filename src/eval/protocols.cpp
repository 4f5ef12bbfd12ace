#include "eval/protocols.hpp"

#include "core/parallel.hpp"
#include "eval/ground_truth.hpp"
#include "polarloc/error.hpp"

namespace polarloc::eval {
namespace {

using DescriptorCallback = std::function<void(const FrameResult&, std::span<const float>)>;

/// Passes every frame to `on_frame`, and each that has a description to `on_descriptor`.
FrameCallback create_frame_callback(const FrameCallback& on_frame,
                                    const DescriptorCallback& on_descriptor) {
  return [=](FrameResult& result) {
    if (on_frame) on_frame(result);
    if (result.description) on_descriptor(result, result.description->descriptor());
  };
}

/// Describes every frame without verifying it, by the pipeline or by the other method.
void for_each_descriptor(const ReferenceSequence& sequence, const FrameCallback& on_frame,
                         const DescriptorCallback& on_descriptor) {
  if (!sequence.compute_descriptor) {
    sequence.pipeline.run(create_frame_callback(on_frame, on_descriptor));
    return;
  }
  using Described = std::pair<FrameResult, std::vector<float>>;
  const auto describe = [&](std::size_t index) {
    Described described{{.index = index}, {}};
    try {
      described.second = sequence.compute_descriptor(described.first);
    } catch (const Error& error) {
      described.first.error = error.what();
    }
    return described;
  };
  for_each_ordered(sequence.poses.size(), describe, [&](std::size_t, Described described) {
    auto& [result, descriptor] = described;
    if (on_frame) on_frame(result);
    if (result.error.empty()) on_descriptor(result, descriptor);
  });
}

}  // namespace

ReferenceSequence create_reference_sequence(const Model& model, DescribedScans scans) {
  std::vector<Stamp> stamps;
  stamps.reserve(scans.poses.size());
  for (std::size_t i = 0; i < scans.poses.size(); ++i) stamps.push_back({std::chrono::seconds(i)});
  auto describe = [descriptions = std::move(scans.descriptions)](std::size_t index) {
    return descriptions.at(index);
  };
  return {ScanPipeline(std::move(stamps), model, std::move(describe)), std::move(scans.poses)};
}

std::vector<Outcome> evaluate_localisation(const ReferenceSequence& map,
                                           const ReferenceSequence& queries,
                                           const Protocol& protocol,
                                           const FrameCallback& on_frame) {
  Map places = Map::in_memory(map.pipeline.get_model());
  GroundTruth truth(map, queries, protocol);
  for_each_descriptor(map, on_frame, [&](const FrameResult& result, auto descriptor) {
    truth.add_place(result.index, descriptor);
    if (!protocol.is_verified || !result.description) return;
    places.add(
        {.id = static_cast<std::int64_t>(result.index), .T_world_sensor = map.poses[result.index]},
        *result.description);
  });
  truth.build_search_graph();

  std::vector<Outcome> outcomes;
  const DescriptorCallback score_query = [&](const FrameResult& result, auto descriptor) {
    outcomes.push_back(truth.evaluate_query(result, descriptor, map.poses.size()));
  };
  if (protocol.is_verified) {
    locate_frames(places, queries.pipeline, create_frame_callback(on_frame, score_query),
                  protocol.query);
  } else {
    for_each_descriptor(queries, on_frame, score_query);
  }
  return outcomes;
}

std::vector<Outcome> evaluate_loops(const ReferenceSequence& sequence, const Protocol& protocol,
                                    const FrameCallback& on_frame) {
  const LoopOptions options = protocol.loop.value_or(LoopOptions());
  const std::vector<double> path_metres = compute_path_lengths(sequence.poses);
  const auto is_beyond_gaps = [&](std::size_t place, std::size_t query) {
    const std::chrono::duration<double> age =
        sequence.pipeline.get_stamp(query).time - sequence.pipeline.get_stamp(place).time;
    return path_metres[query] - path_metres[place] > options.gap_metres &&
           age.count() > options.gap_seconds;
  };

  GroundTruth truth(sequence, sequence, protocol);
  std::vector<Outcome> outcomes;
  std::size_t place_limit = 0;
  const DescriptorCallback score_query = [&](const FrameResult& result, auto descriptor) {
    while (place_limit < result.index && is_beyond_gaps(place_limit, result.index)) ++place_limit;
    outcomes.push_back(truth.evaluate_query(result, descriptor, place_limit));
    truth.add_place(result.index, descriptor);
  };
  if (protocol.is_verified) {
    detect_loops(sequence.pipeline, create_frame_callback(on_frame, score_query), options,
                 protocol.query);
  } else {
    for_each_descriptor(sequence, on_frame, score_query);
  }
  return outcomes;
}

}  // namespace polarloc::eval
