#pragma once

// Each command writes one format, whatever the file is called. These keep a name from misleading.

#include <string>
#include <string_view>

namespace tenfold::cli {

struct OutputFormat {
  std::string_view name;
  std::string_view suffix;
  /// What else the user can do, as the end of a sentence.
  std::string_view alternative = {};
};

inline constexpr OutputFormat kNpyOutput = {"NumPy's binary format", ".npy",
                                            ", or leave out -o to print the result as text"};
inline constexpr OutputFormat kOnnxOutput = {"binary ONNX", ".onnx"};

/// Throws if the suffix is that of another well-known format.
void check_output_name(const std::string& path, const OutputFormat& format);

/// Says on standard error what was written, unless the name has the format's suffix or none. Such
/// names are not refused, since scripts write to the likes of "out.tmp" and "run.1".
void note_unusual_name(const std::string& path, const OutputFormat& format);

}  // namespace tenfold::cli
