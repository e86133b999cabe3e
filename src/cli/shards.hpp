#pragma once

// The input of `tenfold reduce`: one array, in files that are its shards along axis 0.

#include <string>
#include <vector>

#include "core/fail.hpp"
#include "formats/npy/npy.hpp"
#include "io/mapped_file.hpp"

namespace tenfold::cli {

/// Runs `work`, and puts the path before the message of any `Error`.
template <class Work>
decltype(auto) about(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", path, error.what());
  }
}

/// The array that the files make when they are joined.
npy::Layout whole_of(const std::vector<std::string>& paths);

/// Only one is mapped at a time.
template <class Visitor>
void for_each_shard(const std::vector<std::string>& paths, const Visitor& visit) {
  for (const std::string& path : paths) {
    const io::MappedFile file(path);
    const View shard = npy::read(file.bytes(), path).view();
    about(path, [&] { visit(shard); });
  }
}

}  // namespace tenfold::cli
