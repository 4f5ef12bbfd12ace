#include <fmt/format.h>

#include "arrays.hpp"
#include "polarloc/match.hpp"

namespace polarloc::python {
namespace {

using Xy = std::array<double, 2>;
using Statistics = nb::typed<nb::dict, std::string, double>;

void bind_place(nb::module_& module) {
  nb::class_<Place>(module, "Place", "A mapped keyframe, as the caller identifies it.")
      .def(
          "__init__",
          [](Place* place, std::int64_t id, const std::string& name,
             std::optional<std::int64_t> time, const std::optional<Eigen::Matrix4d>& pose) {
            new (place) Place{id, name, std::optional<Time>(time), to_pose(pose)};
          },
          "id"_a, nb::kw_only(), "name"_a = "", "time_ns"_a = nb::none(),
          "T_world_sensor"_a = nb::none())
      .def_ro("id", &Place::id, "Chosen by the caller, and unique in a map.")
      .def_ro("name", &Place::name)
      .def_prop_ro("time_ns",
                   [](const Place& place) {
                     return place.time ? std::optional(place.time->count()) : std::nullopt;
                   })
      .def_prop_ro(
          "T_world_sensor", [](const Place& place) { return to_matrix(place.T_world_sensor); },
          nb::rv_policy::copy)
      .def("__repr__", [](const Place& place) {
        return fmt::format("Place({}, name={:?})", place.id, place.name);
      });
}

void bind_query_options(nb::module_& module) {
  const QueryOptions defaults;
  nb::class_<QueryOptions>(module, "QueryOptions")
      .def(
          "__init__",
          [](QueryOptions* options, double threshold, int candidates, const std::optional<Xy>& near,
             double radius) {
            new (options) QueryOptions{threshold, candidates, {}, radius};
            if (near) options->near = Eigen::Vector2d(near->data());
          },
          nb::kw_only(), "threshold"_a = defaults.threshold, "candidates"_a = defaults.candidates,
          "near"_a = nb::none(), "radius"_a = defaults.radius,
          "threshold is the minimum score that is accepted, and candidates how many places are\n"
          "aligned. With near, an x and y in the world, only places within radius metres count.")
      .def_ro("threshold", &QueryOptions::threshold)
      .def_ro("candidates", &QueryOptions::candidates)
      .def_prop_ro("near",
                   [](const QueryOptions& options) {
                     return options.near.transform(
                         [](const Eigen::Vector2d& near) { return Xy{near.x(), near.y()}; });
                   })
      .def_ro("radius", &QueryOptions::radius);
}

/// In the order of `list_statistic_names`.
Statistics to_dict(const std::vector<Statistic>& statistics) {
  Statistics result;
  for (const auto& [name, value] : statistics) result[nb::str(name.data(), name.size())] = value;
  return result;
}

void bind_candidates(nb::module_& module) {
  nb::class_<Candidate>(module, "Candidate")
      .def_ro("place", &Candidate::place)
      .def_prop_ro(
          "T_match_query",
          [](const Candidate& candidate) -> const Eigen::Matrix4d& {
            return candidate.T_match_query.matrix();
          },
          nb::rv_policy::copy, "Transforms the query's points into the place's frame.")
      .def_ro("information", &Candidate::information, nb::rv_policy::copy,
              "The inverse covariance of e in T_true = T_match_query Exp(e): x, y, z in metres,\n"
              "then rotation about x, y, z in radians.");
  nb::class_<Hypothesis, Candidate>(module, "Hypothesis",
                                    "A possible pose of a query, before any threshold.")
      .def_ro("log_odds", &Hypothesis::log_odds, "That this pose is correct.")
      .def_prop_ro("score", &Hypothesis::compute_score, "The logistic function of log_odds.")
      .def_prop_ro(
          "rejection_reason",
          [](const Hypothesis& self) { return std::string(to_string(self.rejection_reason)); },
          "The weakest part of the evidence, as in Match.reason.")
      .def_prop_ro("statistics", [](const Hypothesis& self) { return to_dict(self.statistics); });
}

void bind_match(nb::module_& module) {
  nb::class_<Match>(module, "Match", "A verified pose, or a rejection with its reason.")
      .def_prop_ro("accepted", &Match::accepted)
      .def_prop_ro(
          "reason", [](const Match& match) { return std::string(to_string(match.reason)); },
          "As in the CSV, such as 'accepted' or 'low_overlap'.")
      .def_ro("score", &Match::score, "From 0 to 1.")
      .def_ro("threshold", &Match::threshold, "The value that score was compared with.")
      .def_ro("best", &Match::best,
              "Always present when accepted. That of a rejection must not be trusted.")
      .def_prop_ro(
          "statistics", [](const Match& match) { return to_dict(match.statistics); },
          "The measurements behind the score, by name.")
      .def("__repr__", [](const Match& match) {
        return fmt::format("<Match {}, score {:.3f}, place {}>", to_string(match.reason),
                           match.score, match.best ? std::to_string(match.best->place.id) : "None");
      });
  module.def(
      "list_statistic_names",
      [](bool is_radar) {
        const std::span<const std::string_view> names = list_statistic_names(is_radar);
        return std::vector<std::string>(names.begin(), names.end());
      },
      "is_radar"_a = false, "The names that Match.statistics can have, in order.");
}

}  // namespace

void bind_matches(nb::module_& module) {
  bind_place(module);
  bind_query_options(module);
  bind_candidates(module);
  bind_match(module);
}

}  // namespace polarloc::python
