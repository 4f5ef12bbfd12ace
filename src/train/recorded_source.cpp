#include "train/recorded_source.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>

#include "core/errors.hpp"
#include "core/median.hpp"
#include "core/parallel.hpp"
#include "core/random.hpp"
#include "descriptor/radar_grid.hpp"
#include "preprocess/diagnose.hpp"

namespace polarloc::train {
namespace {

using PosedScan = RecordedSource::PosedScan;
using PosedScanIndex = RecordedSource::PosedScanIndex;

constexpr double kHeldOutFraction = 0.2;
constexpr double kStripMetres = 10;
/// Fewer places give no usable estimate of recall.
constexpr std::size_t kMinValidationPlaceCount = 4;
constexpr std::size_t kQueriesPerPlace = 3;
/// A place is drawn again up to this often, to keep it apart from the batch's other places.
constexpr int kMaxDrawCount = 20;

/// Orders scans by strips along x, then by y.
auto get_spatial_key(const PosedScan& scan) {
  return std::tuple(scan.world, std::floor(scan.position.x() / kStripMetres), scan.position.y());
}

auto get_scan_key(const PosedScan& scan) { return std::pair(scan.sequence_index, scan.scan_index); }

double compute_distance(const PosedScan& a, const PosedScan& b) {
  return a.world == b.world ? (a.position - b.position).norm() : INFINITY;
}

std::vector<PosedScan> list_posed_scans(const std::vector<TrainingSequence>& sequences,
                                        bool held_out) {
  std::vector<PosedScan> scans;
  for (std::size_t d = 0; d < sequences.size(); ++d) {
    const TrainingSequence& input = sequences[d];
    if (input.held_out != held_out) continue;
    const std::size_t first_index = scans.size();
    double up_cosine_sum = 0;
    for (std::size_t i = 0; i < input.poses.size(); ++i) {
      if (const auto& pose = input.poses[i]) {
        scans.push_back(
            {input.world, pose->translation().head<2>(), d, i, input.radar.has_value()});
        up_cosine_sum +=
            std::abs((pose->linear() * input.options.up.cast<double>().normalized()).z());
      }
    }
    const std::string directory = input.sequence.folder.string();
    if (scans.size() == first_index)
      throw_error("{}: has no poses, and training needs them", directory);
    if (up_cosine_sum < 0.7 * static_cast<double>(scans.size() - first_index)) {
      throw_error(
          "{}: its poses do not align the scans' up axis with the world's z; give the LiDAR's own "
          "poses, or --up",
          directory);
    }
  }
  return scans;
}

/// Splits off the scans at one end of the longest axis. World frames are ignored, so the boundary
/// is the same for sequences that share one, whether or not that is known.
std::vector<PosedScan> split_validation_area(std::vector<PosedScan>& scans,
                                             double separation_metres) {
  Eigen::Matrix2Xd positions(2, scans.size());
  for (Eigen::Index i = 0; i < positions.cols(); ++i) positions.col(i) = scans[i].position;
  const Eigen::Matrix2Xd centred = positions.colwise() - positions.rowwise().mean();
  const Eigen::Vector2d axis =
      Eigen::SelfAdjointEigenSolver<Eigen::Matrix2d>(centred * centred.transpose())
          .eigenvectors()
          .col(1);
  const Eigen::VectorXd along = positions.transpose() * axis;
  const double boundary = quantile(std::vector(along.begin(), along.end()), 1 - kHeldOutFraction);
  std::vector<PosedScan> end;
  std::ranges::copy_if(scans, std::back_inserter(end),
                       [&](const PosedScan& scan) { return scan.position.dot(axis) >= boundary; });
  std::erase_if(scans, [&](const PosedScan& scan) {
    return scan.position.dot(axis) > boundary - separation_metres;
  });
  return end;
}

}  // namespace

PosedScanIndex::PosedScanIndex(std::vector<PosedScan> scans) : scans_(std::move(scans)) {
  std::ranges::stable_sort(scans_, {}, get_spatial_key);
}

std::vector<PosedScan> PosedScanIndex::search_radius(const PosedScan& centre, double radius,
                                                     std::size_t limit) const {
  std::vector<PosedScan> neighbours;
  const double first = std::floor((centre.position.x() - radius) / kStripMetres);
  for (int i = 0; i <= static_cast<int>(2 * radius / kStripMetres) + 1; ++i) {
    const auto find_bound = [&](double dy) {
      return std::ranges::lower_bound(scans_,
                                      std::tuple(centre.world, first + i, centre.position.y() + dy),
                                      {}, get_spatial_key);
    };
    for (const PosedScan& scan :
         std::ranges::subrange(find_bound(-radius), find_bound(1.001 * radius))) {
      if (compute_distance(scan, centre) > radius || get_scan_key(scan) == get_scan_key(centre))
        continue;
      neighbours.push_back(scan);
      if (neighbours.size() == limit) return neighbours;
    }
  }
  return neighbours;
}

RecordedSource::RecordedSource(Recipe recipe, std::vector<TrainingSequence> sequences,
                               WarningCallback warning_callback)
    : recipe_(std::move(recipe)),
      sequences_(std::move(sequences)),
      warning_callback_(std::move(warning_callback)) {
  // Indoors, everything is enlarged, the distances between places too.
  const double scale = sequences_.at(0).options.indoor ? kIndoorScale : 1;
  std::vector<PosedScan> training = list_posed_scans(sequences_, false);
  std::vector<PosedScan> held_out = list_posed_scans(sequences_, true);
  if (training.empty()) throw_error("there is no sequence to train on");
  for (auto* scans : {&training, &held_out}) {
    for (PosedScan& scan : *scans) scan.position *= scale;
  }
  held_out_ =
      PosedScanIndex(held_out.empty() ? split_validation_area(training, kMinSeparationMetres)
                                      : std::move(held_out));
  std::erase_if(training, [&](PosedScan scan) {
    // Sequences of no data set may share a world frame.
    const bool has_plain_layout = sequences_[scan.sequence_index].sequence.layout == "plain";
    for (const TrainingSequence& input : sequences_) {
      if (has_plain_layout && input.held_out) scan.world = input.world;
      if (!held_out_.search_radius(scan, kMinSeparationMetres, 1).empty()) return true;
    }
    return false;
  });
  if (training.empty()) {
    throw_error(
        "every scan is within {:g} m of the area that is held out for validation; give a longer "
        "sequence, or one from elsewhere as --validate",
        kMinSeparationMetres / scale);
  }
  training_ = PosedScanIndex(std::move(training));

  const BatchRecipe& size = recipe_.batch;
  std::ranges::copy_if(training_.get_scans(), std::back_inserter(anchors_),
                       [&](const PosedScan& scan) { return is_anchor(training_, scan); });
  if (anchors_.empty()) {
    throw_error(
        "there are no positives: no two scans{} are within {:g} m. Keep more scans, check that the "
        "poses are in metres, or raise batch.positive_metres",
        recipe_.radar.kinds.empty() ? "" : " from radar and LiDAR", size.positive_metres / scale);
  }
  if (std::ranges::none_of(anchors_, [&](const PosedScan& scan) {
        return compute_distance(scan, anchors_[0]) > size.negative_metres;
      })) {
    throw_error("there are no negatives: the scans to train on are all within {:g} m",
                size.negative_metres / scale);
  }
  for (const TrainingSequence& input : sequences_) {
    key_ += fmt::format("{} {} {} {} {}\n", input.sequence.scans[0].filename().string(),
                        input.sequence.scans.size(), input.world, input.held_out, scale);
  }
  key_ += fmt::format("{} {:.3f}", count_scans(), anchors_.back().position.sum());
}

std::vector<PosedScan> RecordedSource::find_positives(const PosedScanIndex& index,
                                                      const PosedScan& place, bool radar) const {
  std::vector<PosedScan> positives = index.search_radius(place, recipe_.batch.positive_metres);
  std::erase_if(positives, [&](const PosedScan& scan) { return scan.radar != radar; });
  return positives;
}

bool RecordedSource::is_anchor(const PosedScanIndex& index, const PosedScan& scan) const {
  const RadarRecipe& radar = recipe_.radar;
  if (radar.kinds.empty())
    return !index.search_radius(scan, recipe_.batch.positive_metres, 1).empty();
  if (scan.radar) return false;
  const std::size_t radar_positive_count = find_positives(index, scan, true).size();
  return radar.has_alignment()
             ? radar_positive_count > 0
             : radar_positive_count > 1 && !find_positives(index, scan, false).empty();
}

Batch RecordedSource::create_batch(int step) {
  const BatchRecipe& size = recipe_.batch;
  Random random = Random(recipe_.seed).fork(step);
  std::vector<PosedScan> places;
  std::vector<ViewCandidates> view_candidates;
  while (std::ssize(places) < std::int64_t{size.worlds} * size.places) {
    PosedScan place = anchors_[random.uniform_index(anchors_.size())];
    const auto is_too_close = [&](const PosedScan& other) {
      return compute_distance(other, place) <= size.negative_metres;
    };
    for (int draw = 1; draw < kMaxDrawCount && std::ranges::any_of(places, is_too_close); ++draw) {
      place = anchors_[random.uniform_index(anchors_.size())];
    }
    places.push_back(place);
    std::array views{find_positives(training_, place, false),
                     find_positives(training_, place, true)};
    for (std::vector<PosedScan>& kind : views) {
      for (std::size_t i = 1; i < kind.size(); ++i)
        std::swap(kind[i], kind[random.uniform_index(i + 1)]);
    }
    views[0].insert(views[0].begin(), place);
    if (recipe_.radar.simultaneous) {
      std::ranges::stable_sort(
          views[1], {}, [&](const PosedScan& scan) { return compute_distance(scan, place); });
    }
    for (int view = 0; view < size.views; ++view) {
      std::vector<PosedScan>& kind = views.at(recipe_.radar.is_radar(view) ? 1 : 0);
      view_candidates.push_back({kind});
      std::ranges::rotate(kind, kind.begin() + 1);
    }
  }
  return load_views(view_candidates);
}

Batch RecordedSource::create_validation_set(int place_count) const {
  const BatchRecipe& size = recipe_.batch;
  std::vector<PosedScan> all = held_out_.get_scans();
  std::ranges::sort(all, {}, get_scan_key);
  // Places lie further apart than negatives, so that no query is itself in the map.
  std::set<std::pair<std::size_t, std::size_t>> covered;
  std::vector<PosedScan> mapped;
  for (const PosedScan& scan : all) {
    if (covered.contains(get_scan_key(scan)) || !is_anchor(held_out_, scan)) continue;
    mapped.push_back(scan);
    for (const PosedScan& other : held_out_.search_radius(scan, size.negative_metres))
      covered.insert(get_scan_key(other));
  }
  if (mapped.size() < kMinValidationPlaceCount) {
    throw_error(
        "the area that is held out for validation has {} places with a positive, and needs {}; "
        "give a longer sequence, or one from elsewhere as --validate",
        mapped.size(), kMinValidationPlaceCount);
  }
  // As many grids as `place_count` pairs would have.
  const std::size_t count = std::min(
      mapped.size(), std::max(kMinValidationPlaceCount,
                              2 * static_cast<std::size_t>(place_count) / (1 + kQueriesPerPlace)));
  std::vector<ViewCandidates> view_candidates;
  for (std::size_t i = 0; i < count; ++i) {
    const PosedScan& place = mapped[i * mapped.size() / count];
    for (const bool radar : {false, true}) {
      // True revisits come first, and then the scans that are furthest along.
      std::vector<PosedScan> views = find_positives(held_out_, place, radar);
      std::ranges::stable_sort(views, std::greater(), [&](const PosedScan& view) {
        return view.sequence_index == place.sequence_index
                   ? std::max(view.scan_index, place.scan_index) -
                         std::min(view.scan_index, place.scan_index)
                   : SIZE_MAX;
      });
      if (!radar) views.push_back(place);
      if (views.empty()) continue;
      const bool aligns = recipe_.radar.has_alignment();
      const std::size_t mapped_views = radar && aligns ? 0 : 1;
      if (mapped_views > 0) view_candidates.push_back({{views.rbegin(), views.rend()}, false});
      const std::size_t queries =
          aligns && !radar ? 0 : std::min(kQueriesPerPlace, views.size() - mapped_views);
      for (std::size_t q = 0; q < queries; ++q)
        view_candidates.push_back({{views[q], views.front(), views.back()}, true});
    }
  }
  return load_views(view_candidates);
}

Batch RecordedSource::load_views(const std::vector<ViewCandidates>& view_candidates) const {
  const std::size_t grid_size = recipe_.grid.size();
  Batch batch{.views = std::vector<View>(view_candidates.size()),
              .grids = std::vector<float>(view_candidates.size() * grid_size)};
  const auto read_view = [&](const PosedScan& scan, std::size_t i) {
    const TrainingSequence& input = sequences_[scan.sequence_index];
    const std::filesystem::path& file = input.sequence.scans[scan.scan_index];
    PreprocessedScan prepared;
    if (input.radar) {
      const RadarScan radar_scan = input.radar->read(scan.scan_index);
      with_path_context(file, [&] { validate_radar_scan(radar_scan); });
      prepared.grid = create_radar_grid(recipe_.grid, radar_scan, extract_detections(radar_scan));
    } else {
      const Scan points = read_scan(file, input.sequence.format);
      with_path_context(file, [&] { check_units(points); });
      prepared = preprocess_scan(recipe_.grid, points, input.options);
    }
    std::ranges::copy(prepared.grid, &batch.grids[i * grid_size]);
    const Eigen::Isometry3d pose =
        input.poses[scan.scan_index].value_or(Eigen::Isometry3d::Identity());
    batch.views[i] = {
        .world = scan.world,
        .position = scan.position,
        .heading = compute_grid_heading(pose.linear().cast<float>(), prepared.geometry),
        .is_query = view_candidates[i].is_query,
        .is_radar = scan.radar};
  };
  for_each_parallel(view_candidates.size(), [&](std::size_t i) {
    for (const PosedScan& scan : view_candidates[i].scans) {
      try {
        read_view(scan, i);
        return;
      } catch (const Error& error) {
        if (&scan == &view_candidates[i].scans.back())
          throw_error("{}; its neighbours cannot be used either", error.what());
        const std::scoped_lock lock(mutex_);
        if (unreadable_.insert(error.what()).second) warning_callback_(error.what());
      }
    }
  });
  return batch;
}

}  // namespace polarloc::train
