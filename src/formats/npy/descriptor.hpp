#pragma once

// The text by which NumPy names a dtype, such as "<f8", "<d" or "float64".

#include <optional>
#include <string>
#include <string_view>

#include "formats/npy/npy.hpp"

namespace tenfold::npy {

/// Sets the dtype and the byte order. Throws for a dtype that Tenfold lacks, and says what it is.
void read_descriptor(std::string_view descriptor, Layout& layout);

/// The bytes of an element of a dtype that Tenfold lacks, if the descriptor is as NumPy writes it
/// and has a size. Pickled objects have none.
std::optional<std::size_t> foreign_size_of(std::string_view descriptor);

/// As NumPy writes it. Throws for bfloat16.
std::string descriptor_of(const Layout& layout);

}  // namespace tenfold::npy
