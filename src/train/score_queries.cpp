#include "train/score_queries.hpp"

#include "map/map_query.hpp"
#include "tracking/motion_estimator.hpp"

namespace polarloc::train {
namespace {

/// A pose within the first limits is correct, and one beyond the second is false. Any other is not
/// a sample.
constexpr PoseError kCorrectTolerance{0.5, 0.7, 4 * kDegree};
constexpr PoseError kFalseTolerance{1, 1.5, 10 * kDegree};
/// A radar's tilt is that of the place's ground plane, which may be poorly fitted.
constexpr PoseError kCorrectRadarTolerance{1, 0, 6 * kDegree};
constexpr PoseError kFalseRadarTolerance{1.8, 0, 45 * kDegree};
/// How often, and by how much, a prediction slips along the path.
constexpr float kSlipProbability = 0.3F;
constexpr float kMaxSlipMetres = 6;
/// Streets and vegetation are most of real use. At equal weight, the look-alikes of halls and
/// garages would make every building suspect.
constexpr float kIrregularWorldWeight = 4;

/// A predicted pose with a random error, which sometimes includes a slip along the path.
Eigen::Isometry3d draw_prediction(const Eigen::Isometry3d& T_world_sensor, Random& random) {
  const float slip =
      random.bernoulli(kSlipProbability) ? random.uniform_symmetric(kMaxSlipMetres) : 0;
  const Eigen::Vector3d heading(T_world_sensor(0, 0), T_world_sensor(1, 0), 0);
  return Eigen::Translation3d(slip * heading) * T_world_sensor *
         draw_pose_noise(random.log_uniform(0.03F, 0.7F), random);
}

/// Options that label each hypothesis by its pose, and append it to `samples`. A place without a
/// pose is at `T_world_default`.
VerifierOptions create_observer(
    ScoreScope scope, const PosedScan& query, std::vector<ScoreSample>& samples,
    const Eigen::Isometry3d& T_world_default = Eigen::Isometry3d::Identity()) {
  const auto add_sample = [=, &samples](const Hypothesis& hypothesis,
                                        std::span<const ScoreFeatures> features) {
    const PoseError error = compute_pose_error(
        query.T_world_sensor,
        hypothesis.place.T_world_sensor.value_or(T_world_default) * hypothesis.T_match_query,
        Eigen::Vector3d::UnitZ());
    const bool is_radar = query.description.is_radar();
    const bool is_correct = is_within_tolerance(
        error, is_radar ? kCorrectRadarTolerance : kCorrectTolerance, !is_radar);
    if (is_correct ||
        !is_within_tolerance(error, is_radar ? kFalseRadarTolerance : kFalseTolerance, !is_radar))
      samples.push_back({scope, is_correct, {features.begin(), features.end()}});
  };
  return {.scope = scope, .observe_features = add_sample};
}

}  // namespace

Eigen::Isometry3d draw_pose_noise(float metres, Random& random) {
  const Eigen::Vector4d noise =
      Eigen::Vector4f{random.normal(), random.normal(), random.normal(), random.normal()}
          .cast<double>() *
      metres;
  return Eigen::Translation3d(noise[0], noise[1], noise[2] / 2) *
         Eigen::AngleAxisd(noise[3] / 20, Eigen::Vector3d::UnitZ());
}

float get_world_weight(sim::WorldKind kind) {
  const bool is_irregular = sim::get_world_profile(kind).setting != sim::Setting::kIndoor &&
                            kind != sim::WorldKind::kHighway && kind != sim::WorldKind::kMixed;
  return is_irregular ? kIrregularWorldWeight : 1;
}

void add_query_samples(const PlaceDatabase& places, std::span<const PosedScan> scans,
                       Random& random, std::vector<ScoreSample>& samples,
                       const QueryOptions& retrieval) {
  const PosedScan& query = scans.back();
  const MapPlaceGraph graph(places);
  const auto accumulate_query = [&](LocalCloud& cloud) {
    for (const auto& [earlier, T_world_earlier] : scans.first(scans.size() - 1)) {
      const Geometry& geometry = earlier.data().geometry;
      const Eigen::Isometry3d pose =
          query.T_world_sensor.inverse() * T_world_earlier * draw_pose_noise(0.03F, random);
      merge_scan(geometry, to_ground_frames(query.description.data().geometry, geometry, pose),
                 cloud);
    }
    return scans.size() > 1;
  };
  const auto verify = [&](ScoreScope scope, const std::vector<RetrievedCandidate>& candidates) {
    VerifierOptions options = create_observer(scope, query, samples);
    options.place_graph = &graph;
    options.accumulate_query = accumulate_query;
    verify_candidates(query.description.data(), candidates, options);
  };
  const std::optional<RetrievedCandidate> predicted =
      graph.predict_candidate({.T_world_sensor = Eigen::Isometry3d::Identity()},
                              draw_prediction(query.T_world_sensor, random));
  std::vector<RetrievedCandidate> candidates =
      places.load_candidates(retrieve_places(places, query.description, retrieval));
  if (predicted && random.bernoulli(0.3F)) candidates.push_back(*predicted);
  verify(ScoreScope::kGlobal, candidates);
  if (predicted) verify(ScoreScope::kLocal, {*predicted});
}

void add_step_samples(std::span<const PosedScan> scans, Random& random,
                      std::vector<ScoreSample>& samples) {
  if (scans.size() < 2) return;
  const PosedScan& query = scans.back();
  MotionEstimator::Keyframes keyframes;
  for (const auto& [description, pose] : scans.first(scans.size() - 1))
    keyframes.push_back({description, {pose * draw_pose_noise(0.02F, random)}});
  const Eigen::Isometry3d& T_world_keyframe = keyframes.back().motion.T_start_sensor;
  verify_step(keyframes, query.description,
              T_world_keyframe.inverse() * draw_prediction(query.T_world_sensor, random), {0},
              create_observer(ScoreScope::kLocal, query, samples, T_world_keyframe));
}

}  // namespace polarloc::train
