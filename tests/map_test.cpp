#include <sqlite3.h>
#include <unistd.h>

#include <future>
#include <numeric>
#include <set>

#include "core/files.hpp"
#include "descriptor/runner.hpp"
#include "map/database.hpp"
#include "map/place_database.hpp"
#include "support.hpp"

namespace polarloc::test {
namespace {

namespace fs = std::filesystem;

/// A model is identified by its bytes. These have one more ONNX field, a `doc_string`.
Model create_other_model() {
  return Model::from_onnx(read_file(POLARLOC_SOURCE_DIR "/models/default.onnx", SIZE_MAX) +
                          "\x32\x05other");
}

class MapTest : public testing::Test {
 protected:
  static void add_scans(Map& map, std::initializer_list<int> indices) {
    for (const int i : indices) {
      map.add({.id = i, .T_world_sensor = get_forward_sequence().pose(i).cast<double>()},
              map.model().describe(get_forward_sequence().scan(i)));
    }
  }

  static Match locate(const Map& map, int i) {
    return map.locate(map.model().describe(get_forward_sequence().scan(i)));
  }

  TemporaryDirectory directory;
  fs::path file = directory.path() / "site.map";
};

TEST_F(MapTest, ReopensWithExactIdsTimesAndPoses) {
  Place place{.id = -9'000'000'000'000'000'001,
              .name = "é'; DROP TABLE places",
              .time = Time(1'566'279'795'718'079'314)};
  place.T_world_sensor = Eigen::Translation3d(353'050.123456789, 4'026'791.987654321, 19);
  Map::create(file).add(place, get_builtin_model().describe(get_forward_sequence().scan(10)));
  const Match match = locate(Map::open(file), 11);
  ASSERT_TRUE(match.accepted());
  EXPECT_EQ(match.best->place.id, place.id);
  EXPECT_EQ(match.best->place.name, place.name);
  EXPECT_EQ(match.best->place.time, place.time);
  EXPECT_EQ(match.best->place.T_world_sensor.value().matrix(), place.T_world_sensor->matrix());
}

TEST_F(MapTest, StoresItsModel) {
  const Model model = create_other_model();
  {
    Map map = Map::create(file, model);
    add_scans(map, {10, 50});
  }
  const Map map = Map::open(file);
  EXPECT_EQ(map.model().onnx(), model.onnx());
  EXPECT_EQ(locate(map, 50).best.value().place.id, 50);
  EXPECT_THAT(
      [&] { return map.locate(get_builtin_model().describe(get_forward_sequence().scan(50))); },
      throws_error_with("another model"));
}

TEST_F(MapTest, StoredGeometryIsEnoughToDescribeAPlaceAgain) {
  const Description original = get_builtin_model().describe(get_forward_sequence().scan(10));
  Map::create(file).add({}, original);
  const Geometry stored =
      Store(file, Map::Access::kRead).load_places(std::array<RowId, 1>{1})[0].value().geometry;
  const std::vector<float> descriptor =
      get_builtin_model()
          .runner()
          .run(create_bands_grid(get_builtin_model().runner().get_grid(), stored))
          .descriptor;
  EXPECT_GT(
      std::inner_product(descriptor.begin(), descriptor.end(), original.descriptor().begin(), 0.F),
      0.99F);
}

TEST_F(MapTest, AppendsOnlyWithAppendAccessAndSynchronisesWithOtherWriters) {
  Map first = Map::create(file);
  add_scans(first, {10});
  Map reader = Map::open(file);
  EXPECT_THAT([&] { add_scans(reader, {30}); }, throws_error_with("readonly"));
  Map second = Map::open(file, Map::Access::kAppend);
  add_scans(second, {50});
  add_scans(first, {90});
  EXPECT_EQ(first.size(), 3U);
  EXPECT_EQ(locate(first, 51).best.value().place.id, 50);
}

TEST_F(MapTest, AReaderSkipsAPlaceThatAnotherWriterRemoved) {
  Map writer = Map::create(file);
  add_scans(writer, {10, 11, 50});
  const Map reader = Map::open(file);
  writer.remove(std::array<std::int64_t, 1>{10});
  EXPECT_EQ(locate(reader, 10).best.value().place.id, 11);
  EXPECT_EQ(locate(writer, 10).best.value().place.id, 11);
  EXPECT_THAT([&] { writer.remove(std::array<std::int64_t, 2>{11, 10}); },
              throws_error_with("no place with id 10"));
  EXPECT_EQ(Map::open(file).size(), 2U);
}

TEST_F(MapTest, RemovingAPlaceRetainsTheStoredSearchGraph) {
  constexpr std::int64_t kPlaceCount = 8'300;
  const Description original = get_builtin_model().describe(get_forward_sequence().scan(10));
  Random random(1);
  const auto create_entry = [&](std::int64_t id) {
    auto data = std::make_shared<Description::Data>(
        Description::Data{original.data().model, {}, original.data().features});
    for (float& value : data->features.descriptor) value += 0.05F * random.normal();
    Eigen::VectorXf::Map(data->features.descriptor.data(), std::ssize(original.descriptor()))
        .normalize();
    return Map::Entry{{.id = id}, Description(data)};
  };
  std::vector<Map::Entry> entries;
  entries.reserve(kPlaceCount);
  for (std::int64_t id = 0; id < kPlaceCount; ++id) entries.push_back(create_entry(id));
  const auto read_graph = [&] { return Store(file, Map::Access::kRead).read_search_graph(); };
  const auto retrieve_id = [&](const Map::Entry& entry) {
    const PlaceDatabase places(std::make_unique<Store>(file, Map::Access::kRead),
                               get_builtin_model());
    const auto ranked = places.retrieve_candidates(entry.description, {}, PlaceDatabase::kNoLimit);
    return places.load_candidates(ranked).at(0).place.id;
  };
  Map::create(file).add(entries);
  const Store::SearchGraph graph = read_graph();
  ASSERT_EQ(graph.node_count, kPlaceCount);
  ASSERT_EQ(retrieve_id(entries[5]), 5);

  Map::open(file, Map::Access::kAppend).remove(std::array<std::int64_t, 1>{5});
  EXPECT_TRUE(read_graph().bytes == graph.bytes);
  EXPECT_NE(retrieve_id(entries[5]), 5);
  EXPECT_EQ(retrieve_id(entries[6]), 6);

  // One addition can extend the graph to this size only if opening loaded all of it.
  const Map::Entry replacement = create_entry(5);
  Map::open(file, Map::Access::kAppend).add(std::array{replacement});
  EXPECT_EQ(read_graph().node_count, kPlaceCount + 1);
  EXPECT_EQ(Map::open(file).size(), kPlaceCount);
  EXPECT_EQ(retrieve_id(replacement), 5);
}

TEST_F(MapTest, AFormat1MapIsUnchangedByReadingAndMigratesOnTheFirstWrite) {
  const fs::path data_directory = POLARLOC_SOURCE_DIR "/tests/data";
  const std::string original_bytes = read_file(data_directory / "format-1.map", SIZE_MAX);
  write_file(file, original_bytes);
  const auto locate_scan = [&](const Map& map) {
    const Match match =
        map.locate(map.model().describe(read_scan(data_directory / "format-1-scan.bin")));
    return match.accepted() ? match.best.value().place.id : -1;
  };
  const Map reader = Map::open(file);
  const std::size_t session_count = reader.list_sessions().size();
  EXPECT_EQ(locate_scan(Map::open(file, Map::Access::kAppend)), 1);
  EXPECT_EQ(reader.get_format_version(), 1);
  EXPECT_TRUE(read_file(file, SIZE_MAX) == original_bytes);

  Map writer = Map::open(file, Map::Access::kAppend);
  add_scans(writer, {10});
  EXPECT_EQ(reader.get_format_version(), 2);
  EXPECT_EQ(locate_scan(reader), 1);
  const Map migrated = Map::open(file);
  EXPECT_EQ(migrated.size(), 4U);
  EXPECT_EQ(migrated.list_sessions().size(), session_count);
  EXPECT_EQ(locate_scan(migrated), 1);
  EXPECT_EQ(locate(migrated, 10).best.value().place.id, 10);
}

/// Wraps pwrite(2) in SQLite's VFS, and records `file` after each write, as a kill would leave it.
class WriteRecorder {
 public:
  explicit WriteRecorder(const fs::path& file) {
    recorded_file = file;
    snapshots.clear();
    for (const char* name : kNames)
      vfs_->xSetSystemCall(vfs_, name, reinterpret_cast<sqlite3_syscall_ptr>(&write_and_record));
  }
  WriteRecorder(const WriteRecorder&) = delete;
  WriteRecorder& operator=(const WriteRecorder&) = delete;
  ~WriteRecorder() { vfs_->xSetSystemCall(vfs_, nullptr, nullptr); }

  static inline std::set<std::string> snapshots;

 private:
  static ssize_t write_and_record(int descriptor, const void* bytes, size_t count, off_t offset) {
    const ssize_t result = pwrite(descriptor, bytes, count, offset);
    snapshots.insert(read_file(recorded_file, SIZE_MAX));
    return result;
  }

  static constexpr std::array kNames{"pwrite", "pwrite64"};
  static inline fs::path recorded_file;
  sqlite3_vfs* vfs_ = sqlite3_vfs_find(nullptr);
};

TEST_F(MapTest, ACopyWithoutItsJournalIsCompleteOrRejectedAfterEveryWrite) {
  Map map = Map::create(file);
  add_scans(map, {10, 20, 30, 40, 50, 60});
  std::vector<Place> places = map.places();
  for (Place& place : places) place.T_world_sensor = Eigen::Translation3d(0, 0, 1000);
  {
    const WriteRecorder recorder(file);
    map.set_poses(places);
  }
  std::set<std::ptrdiff_t> moved_counts;
  int rejected_count = 0;
  for (const std::string& snapshot : WriteRecorder::snapshots) {
    try {
      moved_counts.insert(std::ranges::count_if(
          Map::open(directory.write("copy.map", snapshot)).places(), [](const Place& place) {
            return place.T_world_sensor.value().translation().z() == 1000;
          }));
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("copy.map: is an incomplete copy"));
      ++rejected_count;
    }
  }
  EXPECT_THAT(moved_counts, testing::ElementsAre(0, 6));
  EXPECT_GT(rejected_count, 2);
}

TEST_F(MapTest, ReservedIdsFormASessionThatCannotGrow) {
  Map map = Map::create(file);
  EXPECT_EQ(map.reserve_ids("first", 10), 0);
  EXPECT_EQ(map.reserve_ids("second", 5), 10);
  EXPECT_EQ(map.reserve_ids("first", 10), 0);
  EXPECT_THAT([&] { return map.reserve_ids("first", 11); }, throws_error_with("10 ids reserved"));
  EXPECT_EQ(Map::open(file).list_sessions().at(1).last_id, 14);
}

TEST_F(MapTest, TwoWritersCannotMixScales) {
  Map first = Map::create(file);
  Map second = Map::open(file, Map::Access::kAppend);
  add_scans(first, {10});
  const Description indoor_scan =
      get_builtin_model().describe(get_forward_sequence().scan(20), {.indoor = true});
  EXPECT_THAT([&] { second.add({.id = 20}, indoor_scan); }, throws_error_with("indoor option"));
}

TEST_F(MapTest, StoresTheLoopDetectorsMotion) {
  Store store(std::nullopt, "model");
  EXPECT_EQ(store.read_loop_motion(), "");
  const std::string bytes("a\0b", 3);
  store.write_loop_motion(bytes);
  EXPECT_EQ(store.read_loop_motion(), bytes);
}

TEST_F(MapTest, RadiusSearchAgreesWithBruteForceAfterEveryChange) {
  PlaceDatabase database(std::make_unique<Store>(std::nullopt, get_builtin_model().onnx()),
                         get_builtin_model());
  const Description scan = get_builtin_model().describe(get_forward_sequence().scan(10));
  Random random(1);
  const auto draw_position = [&] {
    return Eigen::Vector3d{random.uniform_symmetric(60), random.uniform_symmetric(60),
                           random.uniform_symmetric(10)};
  };
  const auto draw_place = [&](std::int64_t id) {
    return Place{.id = id,
                 .T_world_sensor = Eigen::Isometry3d(Eigen::Translation3d(draw_position()))};
  };
  for (std::int64_t id = 0; id < 150; ++id) {
    database.add(std::array{Map::Entry{draw_place(id), scan}});
    if (id % 5 == 1) database.set_poses(std::array{draw_place(id - 1)});
    if (id % 5 == 3) database.remove(std::array{id - 1});
    const Eigen::Vector3d centre = draw_position();
    const double radius = id == 149 ? INFINITY : random.uniform(0, 60);
    std::map<double, RowId> expected;
    for (const Place& place : database.list_places()) {
      const double distance = (place.T_world_sensor.value().translation() - centre).norm();
      if (distance <= radius) expected[distance] = database.find_row_id(place.id).value();
    }
    EXPECT_TRUE(std::ranges::equal(database.find_places_near(centre, radius),
                                   std::views::values(expected), {},
                                   &PlaceDatabase::NearbyPlace::row_id));
  }
  const QueryOptions options{.near = Eigen::Vector2d::Zero(), .radius = 1000};
  EXPECT_EQ(database.retrieve_candidates(scan, options, 2).size(), 2U);
  EXPECT_EQ(database.rank_places(scan, std::array<RowId, 3>{1, 3, 999}).size(), 1U);
}

TEST_F(MapTest, AFailedBatchAddsNothing) {
  Map map = Map::create(file);
  const Description scan = get_builtin_model().describe(get_forward_sequence().scan(0));
  const std::array<Map::Entry, 2> duplicate_ids{{{{.id = 7}, scan}, {{.id = 7}, scan}}};
  EXPECT_THAT([&] { map.add(duplicate_ids); }, throws_error_with("already has a place with id 7"));
  EXPECT_EQ(Map::open(file).size(), 0U);
  EXPECT_EQ(map.locate(scan).reason, Reason::kNoCandidates);
  map.add({.id = 7}, scan);
  EXPECT_EQ(map.size(), 1U);
}

TEST_F(MapTest, QueriesRunWhileAnotherThreadAdds) {
  Map map = Map::create(file);
  add_scans(map, {10});
  const Description query = get_builtin_model().describe(get_forward_sequence().scan(11));
  const Information expected = map.locate(query).best.value().information;
  std::atomic<bool> is_adding = true;
  const auto run_queries = [&] {
    for (int i = 0; i < 5 || is_adding; ++i)
      EXPECT_EQ(map.locate(query).best.value().information, expected);
  };
  std::array readers{std::async(std::launch::async, run_queries),
                     std::async(std::launch::async, run_queries)};
  EXPECT_NO_THROW(add_scans(map, {50, 60, 70, 80, 90}));
  is_adding = false;
  for (std::future<void>& reader : readers) reader.get();
  EXPECT_EQ(map.size(), 6U);
}

TEST_F(MapTest, RejectsForeignNewerAndCorruptFilesByName) {
  {
    Map map = Map::create(file);
    add_scans(map, {10});
  }
  const std::string valid_bytes = read_file(file, SIZE_MAX);
  EXPECT_THAT([&] { return Map::create(file); }, throws_error_with("site.map: cannot be created"));
  const auto open_and_locate = [&] { return locate(Map::open(file), 10); };
  for (const auto& [sql, expected_message] : std::vector<std::pair<const char*, const char*>>{
           {"PRAGMA user_version = 99", "site.map: has map format 99"},
           {"PRAGMA application_id = 0", "site.map: is not a polarloc map"},
           {"UPDATE commit_state SET in_progress = 1", "site.map: is an incomplete copy"},
           {"UPDATE places SET geometry = x'00'", "site.map: is corrupt"},
           {"UPDATE descriptors SET descriptor = x'00'", "site.map: is corrupt"},
           {"UPDATE models SET onnx = x'00'", "site.map: is not a usable ONNX model"}}) {
    write_file(file, valid_bytes);
    Database(file).execute(sql);
    EXPECT_THAT(open_and_locate, throws_error_with(expected_message));
  }
  write_file(file, valid_bytes.substr(0, valid_bytes.size() / 2));
  EXPECT_THAT(open_and_locate, throws_error_with("site.map: is corrupt or truncated"));
  write_file(file, "some notes that are certainly not a database");
  EXPECT_THAT(open_and_locate, throws_error_with("site.map: is not a polarloc map"));
}

TEST(Model, DiagnosesWrongUnitsAndFrames) {
  const auto describe = [](const Eigen::Affine3f& change) {
    return [change] {
      return get_builtin_model().describe(transform_scan(change, get_forward_sequence().scan(5)));
    };
  };
  EXPECT_THAT(describe(Eigen::Affine3f(Eigen::Scaling(1000.F))), throws_error_with("millimetres"));
  EXPECT_THAT(describe(Eigen::Affine3f(Eigen::Scaling(0.01F))), throws_error_with("scaled"));
  EXPECT_THAT(describe(create_pose({400, -300, 20}, {0, 0, 0})), throws_error_with("world frame"));
}

TEST(Model, IgnoresIntensity) {
  const Scan scan = get_forward_sequence().scan(5);
  const Description expected =
      get_builtin_model().describe({scan.data(), scan.size(), sizeof(Point)});
  for (const float factor : {0.F, 1.F, 255.F, 65535.F}) {
    Scan scaled = scan;
    for (Point& point : scaled) point.intensity *= factor;
    EXPECT_TRUE(std::ranges::equal(get_builtin_model().describe(scaled).descriptor(),
                                   expected.descriptor()));
  }
}

TEST(Model, RejectsScansWithoutValidPoints) {
  EXPECT_THAT([] { return get_builtin_model().describe(Scan()); }, throws_error_with("empty"));
  EXPECT_THAT([] { return get_builtin_model().describe(Scan(100, {NAN, NAN, NAN})); },
              throws_error_with("no valid point"));
  const Scan scan(10);
  EXPECT_THAT([&] { return get_builtin_model().describe({scan.data(), 10, 8}); },
              throws_error_with("stride"));
}

}  // namespace
}  // namespace polarloc::test
