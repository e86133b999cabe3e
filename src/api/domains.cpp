// The domains' own functions. Each is a call of `evaluate`.

#include "tenfold/domains.hpp"

namespace tenfold {
namespace {

template <class Sets>
Options over(const Sets& sets, Options options) {
  options.domain = sets;
  return options;
}

Prefixes prefixes_in(const Options& options) {
  const auto* given = std::get_if<Prefixes>(&options.domain);
  return given != nullptr ? *given : Prefixes();
}

}  // namespace

void grouped(Op op, const View& input, const Groups& groups, const Axes& axes,
             const MutableView& output, const Options& options) {
  evaluate(op, input, axes, output, over(groups, options));
}

void segmented(Op op, const View& input, const View& offsets, std::int64_t axis,
               const MutableView& output, const Options& options) {
  evaluate(op, input, {axis}, output, over(Segments{offsets}, options));
}

void moving(Op op, const View& input, const Windows& windows, std::int64_t axis,
            const MutableView& output, const Options& options) {
  evaluate(op, input, {axis}, output, over(windows, options));
}

void moving_by(Op op, const View& input, const WindowsByKey& windows, std::int64_t axis,
               const MutableView& output, const Options& options) {
  evaluate(op, input, {axis}, output, over(windows, options));
}

void boxes(Op op, const View& input, const Boxes& boxes, const Axes& axes,
           const MutableView& output, const Options& options) {
  evaluate(op, input, axes, output, over(boxes, options));
}

void blocks(Op op, const View& input, const Blocks& blocks, const Axes& axes,
            const MutableView& output, const Options& options) {
  evaluate(op, input, axes, output, over(blocks, options));
}

void ewm(Op op, const View& input, const Decay& decay, std::int64_t axis, const MutableView& output,
         const Options& options) {
  evaluate(op, input, {axis}, output, over(decay, options));
}

void cumulative(Op op, const View& input, const Prefixes& prefixes, std::int64_t axis,
                const MutableView& output, const Options& options) {
  evaluate(op, input, {axis}, output, over(prefixes, options));
}

void cumsum(const View& input, std::int64_t axis, const MutableView& output,
            const Options& options) {
  cumulative(Op::sum, input, prefixes_in(options), axis, output, options);
}

void cumprod(const View& input, std::int64_t axis, const MutableView& output,
             const Options& options) {
  cumulative(Op::prod, input, prefixes_in(options), axis, output, options);
}

void nancumsum(const View& input, std::int64_t axis, const MutableView& output,
               const Options& options) {
  cumulative(Op::nansum, input, prefixes_in(options), axis, output, options);
}

void nancumprod(const View& input, std::int64_t axis, const MutableView& output,
                const Options& options) {
  cumulative(Op::nanprod, input, prefixes_in(options), axis, output, options);
}

}  // namespace tenfold
