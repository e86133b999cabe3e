#include "cli/output_names.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "cli/print.hpp"
#include "core/fail.hpp"

namespace tenfold::cli {
namespace {

constexpr auto kKnownSuffixes = std::to_array<std::string_view>({
    // Text and tables.
    ".csv",
    ".tsv",
    ".txt",
    ".json",
    ".jsonl",
    ".yaml",
    ".yml",
    ".xls",
    ".xlsx",
    ".parquet",
    ".arrow",
    ".feather",
    // Arrays and images.
    ".npy",
    ".npz",
    ".h5",
    ".hdf5",
    ".nc",
    ".mat",
    ".zarr",
    ".pkl",
    ".pickle",
    ".pt",
    ".pth",
    ".safetensors",
    ".png",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    // Models.
    ".onnx",
    ".ort",
    ".onnxtxt",
    ".textproto",
    ".pbtxt",
    ".tflite",
    ".xml",
    ".prototxt",
    ".caffemodel",
    // Archives.
    ".gz",
    ".bz2",
    ".xz",
    ".zst",
    ".zip",
});

/// Empty if the name has no suffix, or the format's own.
std::string other_suffix(const std::string& path, const OutputFormat& format) {
  std::string suffix = lower_case(std::filesystem::path(path).extension().string());
  if (suffix == format.suffix) suffix.clear();
  return suffix;
}

}  // namespace

void check_output_name(const std::string& path, const OutputFormat& format) {
  const std::string suffix = other_suffix(path, format);
  if (std::ranges::count(kKnownSuffixes, suffix) == 0) return;
  fail(ErrorCode::invalid_argument, "{}: this command writes {}, not {}; end the name with {}{}",
       path, format.name, suffix, format.suffix, format.alternative);
}

void note_unusual_name(const std::string& path, const OutputFormat& format) {
  if (path == "-") print_message("-: written to a file of that name, not to standard output");
  if (other_suffix(path, format).empty()) return;
  print_message(formatted("{}: written as {} ({})", path, format.name, format.suffix));
}

}  // namespace tenfold::cli
