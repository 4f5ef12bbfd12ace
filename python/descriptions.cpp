#include "arrays.hpp"
#include "polarloc/model.hpp"
#include "polarloc/registration.hpp"

namespace polarloc::python {
namespace {

using PointMatrix = Eigen::Matrix<float, Eigen::Dynamic, 3, Eigen::RowMajor>;

PointMatrix to_point_matrix(const std::vector<Eigen::Vector3f>& points) {
  return PointMatrix::Map(points.empty() ? nullptr : points[0].data(), std::ssize(points), 3);
}

void bind_description(nb::module_& module) {
  nb::class_<Description>(module, "Description",
                          "A scan's descriptor and geometry: enough to map it or to locate it.")
      .def_prop_ro(
          "descriptor",
          [](const Description& description) {
            const std::span<const float> values = description.descriptor();
            return nb::ndarray<nb::numpy, const float, nb::ndim<1>>(values.data(), {values.size()});
          },
          "Unit length, and the same at any heading.")
      .def_prop_ro("is_radar", &Description::is_radar)
      .def_prop_ro(
          "T_ground_sensor",
          [](const Description& self) -> Eigen::Matrix4d {
            return self.T_ground_sensor().matrix();
          },
          nb::rv_policy::copy,
          "The ground-aligned frame has its origin on the ground below the sensor.")
      .def_prop_ro(
          "points", [](const Description& self) { return to_point_matrix(self.points()); },
          nb::rv_policy::copy, "The downsampled non-ground points, in the ground-aligned frame.")
      .def_prop_ro(
          "ground_points",
          [](const Description& self) { return to_point_matrix(self.ground_points()); },
          nb::rv_policy::copy, "The downsampled ground points, in the ground-aligned frame.");
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model", "A trained network and the grid that it reads.")
      .def_static("shipped", &Model::shipped, WithoutGil(), "The model that is compiled in.")
      .def_static("load", &Model::load, "file"_a, WithoutGil(), "Reads an .onnx file.")
      .def_static("providers", &Model::providers, "The execution providers that Model.on accepts.")
      .def("on", &Model::on, "provider"_a, WithoutGil(),
           "The same model on another execution provider, such as 'cuda'.")
      .def(
          "describe",
          [](const Model& model, const Points& points, const Direction& up, bool indoor,
             const Direction& forward) {
            Scan copy;
            return model.describe(to_scan_view(points, copy),
                                  {.up = Eigen::Vector3f(up.data()),
                                   .indoor = indoor,
                                   .forward = Eigen::Vector3f(forward.data())});
          },
          "points"_a, nb::kw_only(), "up"_a = Direction{0, 0, 1}, "indoor"_a = false,
          "forward"_a = Direction{1, 0, 0}, WithoutGil(),
          "Points are rows of x, y, z and optionally intensity, in metres in the sensor's frame.\n"
          "up is against gravity, within 30 degrees. indoor works at a third of the scale.\n"
          "forward is the vehicle's direction of travel. Only RLPR models depend on it.")
      .def("is_compatible_with", &Model::is_compatible_with, "other"_a,
           "Whether descriptions from the two models serve the same maps.")
      .def_prop_ro("recipe", &Model::recipe, "The TOML that it was trained with.");

  module.def(
      "suggest_up",
      [](const Points& points) {
        Scan copy;
        return suggest_up(to_scan_view(points, copy)).transform(to_direction);
      },
      "points"_a, WithoutGil(), "A better up, if the scan's ground is clearly not towards -z.");
}

void bind_registration(nb::module_& module) {
  nb::class_<Registration>(module, "Registration")
      .def_prop_ro(
          "T_target_source",
          [](const Registration& self) -> const Eigen::Matrix4d& {
            return self.T_target_source.matrix();
          },
          nb::rv_policy::copy, "Transforms the source's points into the target's frame.")
      .def_ro("information", &Registration::information, nb::rv_policy::copy,
              "As Candidate.information, with the source as the query.")
      .def_ro("score", &Registration::score, "Below 0.5 the pose is not verified.");
  module.def(
      "register_scans",
      [](const Description& target, const Description& source,
         const std::optional<Eigen::Matrix4d>& initial_guess) {
        return register_scans(target, source, to_pose(initial_guess));
      },
      "target"_a, "source"_a, "initial_guess"_a = nb::none(), WithoutGil(),
      "Aligns two LiDAR scans. Without an initial T_target_source, every heading is searched.\n"
      "Returns None if a scan has too few non-ground points.");
}

}  // namespace

void bind_descriptions(nb::module_& module) {
  bind_description(module);
  bind_model(module);
  bind_registration(module);
}

}  // namespace polarloc::python
