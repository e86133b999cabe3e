// The ops that have functions of their own. Each is a call of `evaluate`.

#include "tenfold/statistics.hpp"

#include "tenfold/histogram.hpp"
#include "tenfold/normalize.hpp"
#include "tenfold/reduce.hpp"

namespace tenfold {

void mean_var(const View& input, const Axes& axes, const MutableView& mean,
              const MutableView& variance, const Options& options) {
  evaluate(Op::mean_var, input, axes, {mean, variance}, options);
}

void min_max(const View& input, const Axes& axes, const MutableView& minimum,
             const MutableView& maximum, const Options& options) {
  evaluate(Op::min_max, input, axes, {minimum, maximum}, options);
}

void min_argmin(const View& input, const Axes& axes, const MutableView& minimum,
                const MutableView& index, const Options& options) {
  evaluate(Op::min_argmin, input, axes, {minimum, index}, options);
}

void max_argmax(const View& input, const Axes& axes, const MutableView& maximum,
                const MutableView& index, const Options& options) {
  evaluate(Op::max_argmax, input, axes, {maximum, index}, options);
}

void summarize(List<Op> ops, const View& input, const Axes& axes, List<MutableView> outputs,
               const Options& options) {
  evaluate(ops, input, axes, outputs, options);
}

void vecdot(const View& a, const View& b, const Axes& axes, const MutableView& output,
            const Options& options) {
  evaluate(Op::vecdot, {a, b}, axes, output, options);
}

void squared_distance(const View& a, const View& b, const Axes& axes, const MutableView& output,
                      const Options& options) {
  evaluate(Op::squared_distance, {a, b}, axes, output, options);
}

void average(const View& input, const View& weights, const Axes& axes, const MutableView& output,
             const Options& options) {
  evaluate(Op::average, {input, weights}, axes, output, options);
}

void nanaverage(const View& input, const View& weights, const Axes& axes, const MutableView& output,
                const Options& options) {
  evaluate(Op::nanaverage, {input, weights}, axes, output, options);
}

void covariance(const View& x, const View& y, const Axes& axes, const MutableView& output,
                const Options& options) {
  evaluate(Op::covariance, {x, y}, axes, output, options);
}

void correlation(const View& x, const View& y, const Axes& axes, const MutableView& output,
                 const Options& options) {
  evaluate(Op::correlation, {x, y}, axes, output, options);
}

void linear_fit(const View& x, const View& y, const Axes& axes, const MutableView& slope,
                const MutableView& intercept, const Options& options) {
  evaluate(Op::linear_fit, {x, y}, axes, {slope, intercept}, options);
}

void histogram(const View& input, List<double> edges, const Axes& axes, const MutableView& output,
               const Options& options) {
  Options with_edges = options;
  with_edges.edges.assign(edges.begin(), edges.end());
  evaluate(Op::histogram, input, axes, output, with_edges);
}

void bincount(const View& input, std::int64_t bins, const Axes& axes, const MutableView& output,
              const Options& options) {
  Options with_bins = options;
  with_bins.bins = bins;
  evaluate(Op::bincount, input, axes, output, with_bins);
}

void softmax(const View& input, const Axes& axes, const MutableView& output,
             const Options& options) {
  evaluate(Op::softmax, input, axes, output, options);
}

void log_softmax(const View& input, const Axes& axes, const MutableView& output,
                 const Options& options) {
  evaluate(Op::log_softmax, input, axes, output, options);
}

void layer_norm(const View& input, const Axes& axes, const MutableView& output,
                const Options& options) {
  evaluate(Op::layer_norm, input, axes, output, options);
}

void rms_norm(const View& input, const Axes& axes, const MutableView& output,
              const Options& options) {
  evaluate(Op::rms_norm, input, axes, output, options);
}

void l2_normalize(const View& input, const Axes& axes, const MutableView& output,
                  const Options& options) {
  evaluate(Op::l2_normalize, input, axes, output, options);
}

}  // namespace tenfold
