#include "bags.hpp"

#include "arrays.hpp"
#include "polarloc/error.hpp"

namespace polarloc::python {
namespace {

/// Runs `work` with the GIL. A Python error becomes an `Error`; KeyboardInterrupt passes through.
template <typename Work>
auto call_with_gil(const Work& work) {
  const nb::gil_scoped_acquire locked;
  try {
    return work();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw Error(nb::str(error.value()).c_str());
  }
}

Poses to_bag_poses(nb::handle object) {
  const auto array = nb::cast<nb::ndarray<const double, nb::shape<-1, 4, 4>, nb::c_contig>>(object);
  Poses poses(array.shape(0));
  for (std::size_t i = 0; i < poses.size(); ++i) {
    const Eigen::Matrix4d matrix = Eigen::Matrix4d::Map(array.data() + 16 * i).transpose();
    if (matrix.allFinite()) poses[i].emplace(matrix);
  }
  return poses;
}

class PythonBagReader final : public BagReader {
 public:
  explicit PythonBagReader(nb::object bag) : bag_(std::move(bag)) {}
  PythonBagReader(const PythonBagReader&) = delete;
  PythonBagReader& operator=(const PythonBagReader&) = delete;

  ~PythonBagReader() override {
    const nb::gil_scoped_acquire locked;
    bag_.reset();
  }

  [[nodiscard]] std::vector<Time> list_times() const override {
    return call_with_gil(
        [&] { return to_times(nb::cast<std::vector<std::int64_t>>(bag_.attr("times_ns"))); });
  }

  [[nodiscard]] Frame read_frame(std::size_t index, const Stamp& stamp) const override {
    return call_with_gil([&] { return decode_message(bag_.attr("message")(index), stamp); });
  }

  [[nodiscard]] RadarScan read_radar_scan(std::size_t index, RadarKind kind,
                                          const RadarImageOptions& options) const override {
    return call_with_gil([&] {
      return nb::cast<RadarScan>(bag_.attr("read_radar_scan")(
          index, kind, options.metres_per_bin, options.clockwise, options.has_azimuth_rows));
    });
  }

  [[nodiscard]] Poses read_poses(const std::string& source, bool of_body) const override {
    return call_with_gil([&] {
      const nb::object poses = bag_.attr("poses")(source, "of_body"_a = of_body);
      return poses.is_none() ? Poses() : to_bag_poses(poses);
    });
  }

 private:
  nb::object bag_;
};

}  // namespace

void bind_bag_support(nb::module_& module) {
  module.def(
      "are_in_sensor_frame",
      [](const nb::callable& read_points, nb::handle poses) {
        return are_in_sensor_frame(
            [&](std::size_t index) {
              return call_with_gil([&] { return to_scan(nb::cast<Points>(read_points(index))); });
            },
            to_bag_poses(poses));
      },
      "read_points"_a, "poses"_a, "Whether the scans are evidently not in the poses' world frame.");
}

std::shared_ptr<const BagReader> open_bag(const std::vector<std::filesystem::path>& parts,
                                          const std::string& topic) {
  return call_with_gil([&] {
    const nb::object open = nb::module_::import_("polarloc._bag_loader").attr("open_bag");
    return std::make_shared<PythonBagReader>(open(parts, topic));
  });
}

}  // namespace polarloc::python
