// The order statistics' own functions. Each is a call of `evaluate`.

#include "tenfold/order.hpp"

namespace tenfold {
namespace {

Options with_q(Options options, List<double> q) {
  options.q.assign(q.begin(), q.end());
  return options;
}

}  // namespace

void median(const View& input, const Axes& axes, const MutableView& output,
            const Options& options) {
  evaluate(Op::median, input, axes, output, options);
}

void nanmedian(const View& input, const Axes& axes, const MutableView& output,
               const Options& options) {
  evaluate(Op::nanmedian, input, axes, output, options);
}

void quantile(const View& input, List<double> q, const Axes& axes, const MutableView& output,
              const Options& options) {
  evaluate(Op::quantile, input, axes, output, with_q(options, q));
}

void nanquantile(const View& input, List<double> q, const Axes& axes, const MutableView& output,
                 const Options& options) {
  evaluate(Op::nanquantile, input, axes, output, with_q(options, q));
}

void percentile(const View& input, List<double> q, const Axes& axes, const MutableView& output,
                const Options& options) {
  evaluate(Op::percentile, input, axes, output, with_q(options, q));
}

void nanpercentile(const View& input, List<double> q, const Axes& axes, const MutableView& output,
                   const Options& options) {
  evaluate(Op::nanpercentile, input, axes, output, with_q(options, q));
}

void median_abs_deviation(const View& input, const Axes& axes, const MutableView& output,
                          const Options& options) {
  evaluate(Op::median_abs_deviation, input, axes, output, options);
}

void nanmedian_abs_deviation(const View& input, const Axes& axes, const MutableView& output,
                             const Options& options) {
  evaluate(Op::nanmedian_abs_deviation, input, axes, output, options);
}

void top_k(const View& input, std::int64_t k, std::int64_t axis, const MutableView& values,
           const MutableView& indices, const Options& options) {
  Options with_k = options;
  with_k.k = k;
  evaluate(Op::top_k, input, {axis}, {values, indices}, with_k);
}

}  // namespace tenfold
