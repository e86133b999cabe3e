#pragma once

// Turns the C ABI's arguments into those of C++, and exceptions into statuses.

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>
#include <span>

#include "core/bins.hpp"
#include "core/dtype_traits.hpp"
#include "core/element.hpp"
#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "tenfold/tenfold.h"
#include "tenfold/tenfold.hpp"

namespace tenfold::c {

static_assert(TENFOLD_DTYPE_FLOAT8_E5M2 == static_cast<int>(DType::float8_e5m2));
static_assert(TENFOLD_OP_BINCOUNT == static_cast<int>(Op::bincount));
static_assert(TENFOLD_TICKS_DURATIONS == static_cast<int>(Ticks::durations));
static_assert(TENFOLD_METHOD_NORMAL_UNBIASED == static_cast<int>(QuantileMethod::normal_unbiased));
static_assert(TENFOLD_CLOSED_NEITHER == static_cast<int>(Closed::neither));
static_assert(TENFOLD_BOUNDARY_PAD == static_cast<int>(Boundary::pad));
static_assert(TENFOLD_ERROR_OVERFLOW == static_cast<int>(ErrorCode::overflow));
static_assert(TENFOLD_MAX_RANK == max_rank && TENFOLD_MAX_OUTPUTS == max_outputs);

/// Fixed in size, so that recording a failure cannot fail.
inline thread_local std::array<char, 1024> last_error;

inline tenfold_status record(ErrorCode code, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return static_cast<tenfold_status>(code);
}

template <class Body>
tenfold_status guarded(const Body& body) noexcept {
  try {
    body();
    return TENFOLD_OK;
  } catch (const Error& error) {
    return record(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return record(ErrorCode::out_of_memory, "out of memory");
  } catch (const std::exception& error) {
    return record(ErrorCode::internal, error.what());
  } catch (...) {
    return record(ErrorCode::internal, "an exception of an unknown type");
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "{} is NULL", name);
  return *pointer;
}

template <class Struct>
const Struct& sized(const Struct* pointer, const char* name) {
  if (const std::size_t size = required(pointer, name).size; size != sizeof(Struct)) {
    fail(ErrorCode::invalid_argument,
         "{} has size {}, not {}; start it from its _INIT value, and compile with the header of "
         "Tenfold {}",
         name, size, sizeof(Struct), version());
  }
  return *pointer;
}

inline Dims to_dims(const std::int64_t* values, std::int32_t count, const char* name) {
  if (count < 0) fail(ErrorCode::invalid_argument, "{} has a negative length", name);
  if (count == 0) return {};
  return std::span(&required(values, name), static_cast<std::size_t>(count));
}

inline void write_dims(const Dims& dims, std::int64_t* shape, std::int32_t* rank) {
  required(rank, "rank") = static_cast<std::int32_t>(dims.size());
  if (!dims.empty()) std::ranges::copy(dims, &required(shape, "shape"));
}

template <class Pointer>
BasicView<Pointer> to_view(const tenfold_view* pointer, const char* name) {
  const tenfold_view& view = sized(pointer, name);
  return {const_cast<Pointer>(view.data),
          static_cast<DType>(view.dtype),
          to_dims(view.shape, view.rank, "shape"),
          to_dims(view.strides, view.strides != nullptr ? view.rank : 0, "strides"),
          {static_cast<DeviceType>(view.device_type), view.device_index},
          view.byte_swapped != 0};
}

inline Axes to_axes(const std::int64_t* axes, std::int32_t count) {
  return count == TENFOLD_ALL_AXES ? Axes::all() : Axes(to_dims(axes, count, "axes"));
}

inline Scalar to_scalar(const void* element, DType dtype) {
  size_of(dtype);  // Refuses a value that is no dtype.
  const DefaultFloatMode mode;
  if (is_float8(dtype))
    return double{float8_to_float(*static_cast<const std::uint8_t*>(element), dtype)};
  return visit_dtype(dtype, [element]<class T>() -> Scalar {
    const T value = read_element<T>(static_cast<const std::byte*>(element));
    if constexpr (kIsHalf<T>) {
      return double{to_float(value)};
    } else if constexpr (kIsFloat<T>) {
      return double{value};
    } else if constexpr (std::is_same_v<T, Bool>) {
      return std::int64_t{value != Bool{0}};
    } else {
      return std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{value};
    }
  });
}

class HostExecutor final : public Executor {
 public:
  [[nodiscard]] int concurrency() const override {
    return static_cast<int>(std::clamp<std::int64_t>(host_.concurrency, 1, 1 << 16));
  }
  void run(std::size_t count, Task task, void* context) override {
    host_.run(host_.self, count, task, context);
  }

  Executor* adopt(const tenfold_executor* host) {
    host_ = sized(host, "executor");
    if (host_.run == nullptr) fail(ErrorCode::invalid_argument, "the executor's run is NULL");
    return this;
  }

 private:
  tenfold_executor host_ = TENFOLD_EXECUTOR_INIT;
};

inline std::optional<View> optional_view(const tenfold_view* pointer, const char* name) {
  return pointer != nullptr ? std::optional(to_view<const void*>(pointer, name)) : std::nullopt;
}

inline Scalar scalar_in(const tenfold_view* pointer, const char* name) {
  const View view = to_view<const void*>(pointer, name);
  if (!view.shape.empty() || view.data == nullptr || view.byte_swapped ||
      view.device.type != DeviceType::cpu) {
    fail(ErrorCode::invalid_argument,
         "{} must be a view of rank 0, on the CPU and in its byte order", name);
  }
  return to_scalar(view.data, view.dtype);
}

/// A code that is none of the enumerators stays none, and is refused later.
template <class Enum>
Enum to_enum(std::int64_t code) {
  return static_cast<Enum>(std::clamp<std::int64_t>(code, -1, 1 << 16));
}

inline void add_domain(Options& options, const tenfold_domain& given) {
  const auto labels = [&] { return to_view<const void*>(given.labels, "labels"); };
  const auto sizes = [&] {
    const auto count = std::clamp<std::int64_t>(given.size_count, -1, max_rank + 1);
    return to_dims(given.sizes, static_cast<std::int32_t>(count), "sizes");
  };
  const auto min_count =
      given.min_count != nullptr ? std::optional(*given.min_count) : std::nullopt;
  const bool center = given.center != 0;
  if (given.kind == TENFOLD_DOMAIN_GROUPS) {
    options.domain = Groups{labels(), given.groups, min_count};
  } else if (given.kind == TENFOLD_DOMAIN_SEGMENTS) {
    options.domain = Segments{labels(), min_count};
  } else if (given.kind == TENFOLD_DOMAIN_WINDOWS) {
    options.domain = Windows{given.window, min_count, center};
  } else if (given.kind == TENFOLD_DOMAIN_PREFIXES) {
    options.domain = Prefixes{given.reverse != 0, given.include_initial != 0};
  } else if (given.kind == TENFOLD_DOMAIN_WINDOWS_BY_KEY) {
    options.domain =
        WindowsByKey{to_view<const void*>(given.keys, "keys"), scalar_in(given.width, "width"),
                     to_enum<Closed>(given.closed), min_count.value_or(1), center};
  } else if (given.kind == TENFOLD_DOMAIN_BOXES) {
    options.domain = Boxes{sizes(), min_count, center};
  } else if (given.kind == TENFOLD_DOMAIN_BLOCKS) {
    options.domain = Blocks{sizes(), to_enum<Boundary>(given.boundary), min_count};
  } else if (given.kind == TENFOLD_DOMAIN_DECAY) {
    options.domain =
        Decay{given.alpha,
              optional_view(given.keys, "keys"),
              given.width != nullptr ? nearest_real(scalar_in(given.width, "width")) : 0,
              given.unadjusted == 0,
              given.ignore_na != 0,
              min_count.value_or(1)};
  } else if (given.kind != TENFOLD_DOMAIN_WHOLE) {
    fail(ErrorCode::invalid_argument, "{} is not the code of a domain", given.kind);
  }
  if (given.within != nullptr)
    options.within = Within{to_view<const void*>(given.within, "within"), given.groups};
  if (given.fill_value != nullptr) options.fill_value = scalar_in(given.fill_value, "fill_value");
}

inline Options to_options(const tenfold_options* pointer, DType input, HostExecutor& executor) {
  Options options;
  if (pointer == nullptr) return options;
  const tenfold_options& given = sized(pointer, "options");
  options.last = given.last != 0;
  if (given.initial != nullptr) options.initial = to_scalar(given.initial, input);
  if (given.executor != nullptr) options.executor = executor.adopt(given.executor);
  options.correction = given.correction;
  options.stream = given.stream;
  options.mask = optional_view(given.mask, "mask");
  options.weight = optional_view(given.weight, "weight");
  options.bias = optional_view(given.bias, "bias");
  if (given.eps != nullptr) options.eps = *given.eps;
  if (given.q_count > 0) options.q.assign(&required(given.q, "q"), given.q + given.q_count);
  options.method = to_enum<QuantileMethod>(given.method);
  options.k = given.k;
  options.smallest = given.smallest != 0;
  options.sorted = given.unsorted == 0;
  options.wrap = given.wrap != 0;
  options.nan_is_greatest = given.nan_is_greatest != 0;
  options.mean = optional_view(given.mean, "mean");
  options.returned = given.returned != 0;
  options.marks_missing = given.marks_missing != 0;
  options.ticks = to_enum<Ticks>(given.ticks);
  options.unbiased = given.unbiased != 0;
  options.pearson = given.pearson != 0;
  if (given.scale != nullptr) options.scale = *given.scale;
  if (given.edges != nullptr) options.edges = edges_in(to_view<const void*>(given.edges, "edges"));
  options.bins = given.bins;
  if (given.domain != nullptr) add_domain(options, sized(given.domain, "domain"));
  return options;
}

}  // namespace tenfold::c
