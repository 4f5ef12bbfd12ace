#include <nlohmann/json.hpp>

#include "mapping.hpp"

namespace polarloc::cli {
namespace {

/// These keep a report under about 6 MB.
constexpr std::size_t kMaxDrawnPlaceCount = 500;
constexpr std::size_t kDrawnPointsPerPlace = 400;

constexpr std::string_view kOptimizeReportHtml = R"html(<title>polarloc optimize</title>
<style>
  body { font: 15px system-ui, sans-serif; margin: 1.5em; color: #222; background: #fff; }
  main { display: grid; grid-template-columns: repeat(auto-fit, minmax(20em, 1fr)); gap: 1em; }
  main div { align-self: end; }
  canvas { width: 100%; border: 1px solid #ccc; }
</style>
<h1>The map before and after optimisation</h1>
<p id="summary"></p>
<ul id="sessions"></ul>
<main>
  <div><h2>Before: motion alone, each session in its own frame</h2><canvas id="before"></canvas></div>
  <div><h2>After</h2><canvas id="after"></canvas></div>
</main>
<script>
const colours = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"];
const size = 1200;
const getBounds = stage => {
  const min = [Infinity, Infinity], max = [-Infinity, -Infinity];
  for (const session of data.sessions) {
    for (const values of [session[stage].points, session[stage].path]) {
      values.forEach((value, i) => {
        min[i % 2] = Math.min(min[i % 2], value);
        max[i % 2] = Math.max(max[i % 2], value);
      });
    }
  }
  return {centre: [0, 1].map(i => (min[i] + max[i]) / 2),
          metres: Math.max(max[0] - min[0], max[1] - min[1], 1)};
};
for (const stage of ["before", "after"]) {
  const {centre, metres} = getBounds(stage);
  const canvas = document.getElementById(stage);
  canvas.width = canvas.height = size;
  const context = canvas.getContext("2d");
  const project = (values, i) => [size / 2 + (values[i] - centre[0]) * size / metres,
                                  size / 2 - (values[i + 1] - centre[1]) * size / metres];
  data.sessions.forEach((session, index) => {
    const {points, path} = session[stage];
    context.fillStyle = context.strokeStyle = colours[index % colours.length];
    context.globalAlpha = 0.35;
    for (let i = 0; i < points.length; i += 2) context.fillRect(...project(points, i), 1.5, 1.5);
    context.globalAlpha = 1;
    context.beginPath();
    for (let i = 0; i < path.length; i += 2) context.lineTo(...project(path, i));
    context.stroke();
  });
  context.fillStyle = "#222";
  context.font = "24px sans-serif";
  context.fillText(`${Math.round(metres)} m wide, seen from above`, 12, size - 12);
}
document.getElementById("summary").textContent =
    `${data.place_count} places and ${data.loop_count} loops, of which ${data.outlier_count} were rejected.`;
data.sessions.forEach((session, index) => {
  const item = document.getElementById("sessions").appendChild(document.createElement("li"));
  item.style.color = colours[index % colours.length];
  item.textContent = `${session.name}: ${session.scan_count} scans` +
      (session.rejection ? `, left out since ${session.rejection}` : "");
});
</script>
)html";

/// One session from above. Both members alternate x and y, in metres.
struct PlanView {
  std::vector<double> points;
  std::vector<double> path;

  void add_place(const std::optional<Eigen::Isometry3d>& T_world_sensor,
                 const Description& description) {
    if (!T_world_sensor) return;
    append_position(T_world_sensor->translation(), path);
    const Eigen::Isometry3d pose = *T_world_sensor * description.T_ground_sensor().inverse();
    const std::vector<Eigen::Vector3f> cloud = description.points();
    for (std::size_t i = 0; i < cloud.size(); i += 1 + cloud.size() / kDrawnPointsPerPlace)
      append_position(pose * cloud[i].cast<double>(), points);
  }

  static void append_position(const Eigen::Vector3d& position, std::vector<double>& values) {
    for (const double metres : position.head<2>()) values.push_back(std::round(metres * 100) / 100);
  }

  [[nodiscard]] nlohmann::json to_json() const { return {{"points", points}, {"path", path}}; }
};

}  // namespace

void write_optimize_report(const HtmlReportWriter& writer, const OptimizeResult& result,
                           const Map& map) {
  const std::vector<PoseGraph::Vertex>& vertices = result.graph.get_vertices();
  nlohmann::json data{{"place_count", vertices.size()},
                      {"loop_count", result.summary.loop_count},
                      {"outlier_count", result.summary.outlier_count}};
  for (const OptimizedSession& session : result.sessions) {
    PlanView before;
    PlanView after;
    for (std::size_t i = 0; i < vertices.size(); i += 1 + vertices.size() / kMaxDrawnPlaceCount) {
      const std::int64_t index = vertices[i].id - session.first_id;
      if (index < 0 || index >= std::ssize(session.poses)) continue;
      const Description description = map.entry(vertices[i].id, map.model()).description;
      before.add_place(session.initial_poses[index], description);
      after.add_place(session.poses[index], description);
    }
    data["sessions"].push_back({{"name", session.name},
                                {"scan_count", session.initial_poses.size()},
                                {"rejection", session.rejection},
                                {"before", before.to_json()},
                                {"after", after.to_json()}});
  }
  writer.write(kOptimizeReportHtml,
               data.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace polarloc::cli
