// A model's reader, and then inference, the reports, conversion and the passes. Only `Error` may
// come out.

#include <unistd.h>

#include <fstream>

#include "core/text.hpp"
#include "tenfold/tenfold.hpp"

namespace {

namespace fs = std::filesystem;
using tenfold::InspectFormat;
using tenfold::Model;

struct Folder {
  Folder() { fs::create_directories(path); }
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path write(const std::string& name, std::string_view bytes) const {
    std::ofstream(path / name, std::ios::binary) << bytes;
    return path / name;
  }

  fs::path path = fs::temp_directory_path() / tenfold::formatted("tenfold-fuzz-{}", getpid());
};

/// OpenVINO's two files are one input, with a null byte between them.
Model load(std::string_view format, std::string_view bytes) {
  if (format == "onnx" || format == "tflite") return Model::from_bytes(std::string(bytes));
  static const Folder folder;
  if (format == "caffe") return Model::load(folder.write("m.prototxt", bytes));
  const std::size_t cut = std::min(bytes.find('\0'), bytes.size());
  folder.write("m.bin", bytes.substr(std::min(cut + 1, bytes.size())));
  return Model::load(folder.write("m.xml", bytes.substr(0, cut)));
}

template <class Work>
void attempt(const Work& work) {
  try {
    work();
  } catch (const tenfold::Error& error) {
    if (error.code() == tenfold::ErrorCode::internal) throw;
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  attempt([&] {
    const Model model = load(TENFOLD_FORMAT, {data, size});
    for (const InspectFormat format :
         {InspectFormat::text, InspectFormat::json, InspectFormat::dot})
      static_cast<void>(model.inspect(format));
    attempt([&] { static_cast<void>(model.optimize({.passes = {{"all"}}}).to_bytes()); });
    attempt([&] { static_cast<void>(model.optimize({.portable = true}).to_bytes()); });
    static_cast<void>(model.convert({.opset = 14}));
  });
  return 0;
}
