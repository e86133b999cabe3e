#pragma once

/* Tenfold's C ABI. No function throws, and each may be called from many threads at once.
 *
 * Start a struct that begins with `size` from its _INIT value. The library refuses any other size,
 * which shows that the program was compiled for another release. */

/* NOLINTBEGIN(modernize-*) */
#include <stddef.h>
#include <stdint.h>

#include "tenfold/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t tenfold_status;
enum {
  TENFOLD_OK = 0,
  TENFOLD_ERROR_INVALID_ARGUMENT = 1,
  TENFOLD_ERROR_AXIS_OUT_OF_RANGE = 2,
  TENFOLD_ERROR_DUPLICATE_AXIS = 3,
  TENFOLD_ERROR_SHAPE_MISMATCH = 4,
  TENFOLD_ERROR_UNSUPPORTED_DTYPE = 5,
  TENFOLD_ERROR_UNSUPPORTED_DEVICE = 6,
  TENFOLD_ERROR_EMPTY_REDUCTION = 7,
  TENFOLD_ERROR_LIMIT_EXCEEDED = 8,
  TENFOLD_ERROR_OUT_OF_MEMORY = 9,
  TENFOLD_ERROR_IO = 10,
  TENFOLD_ERROR_BAD_FILE = 11,
  TENFOLD_ERROR_INTERNAL = 12,
  TENFOLD_ERROR_UNSUPPORTED_OP = 13,
  TENFOLD_ERROR_INTERRUPTED = 14,
  TENFOLD_ERROR_OVERFLOW = 15
};

typedef int32_t tenfold_dtype;
enum {
  TENFOLD_DTYPE_BOOL = 0,
  TENFOLD_DTYPE_INT8 = 1,
  TENFOLD_DTYPE_INT16 = 2,
  TENFOLD_DTYPE_INT32 = 3,
  TENFOLD_DTYPE_INT64 = 4,
  TENFOLD_DTYPE_UINT8 = 5,
  TENFOLD_DTYPE_UINT16 = 6,
  TENFOLD_DTYPE_UINT32 = 7,
  TENFOLD_DTYPE_UINT64 = 8,
  TENFOLD_DTYPE_FLOAT16 = 9,
  TENFOLD_DTYPE_BFLOAT16 = 10,
  TENFOLD_DTYPE_FLOAT32 = 11,
  TENFOLD_DTYPE_FLOAT64 = 12,
  /* Only for input. Each element counts as the float32 of the same value. */
  TENFOLD_DTYPE_FLOAT8_E4M3FN = 13,
  TENFOLD_DTYPE_FLOAT8_E5M2 = 14
};

typedef int32_t tenfold_op;
enum {
  TENFOLD_OP_SUM = 0,
  TENFOLD_OP_MEAN = 1,
  TENFOLD_OP_PROD = 2,
  TENFOLD_OP_MIN = 3,
  TENFOLD_OP_MAX = 4,
  TENFOLD_OP_L1 = 5,
  TENFOLD_OP_L2 = 6,
  TENFOLD_OP_SUM_SQUARE = 7,
  TENFOLD_OP_LOG_SUM = 8,
  TENFOLD_OP_LOGSUMEXP = 9,
  TENFOLD_OP_ALL = 10,
  TENFOLD_OP_ANY = 11,
  TENFOLD_OP_ARGMIN = 12,
  TENFOLD_OP_ARGMAX = 13,
  TENFOLD_OP_VAR = 14,
  TENFOLD_OP_STD = 15,
  TENFOLD_OP_NANSUM = 16,
  TENFOLD_OP_NANMEAN = 17,
  TENFOLD_OP_NANVAR = 18,
  TENFOLD_OP_NANSTD = 19,
  TENFOLD_OP_NANMIN = 20,
  TENFOLD_OP_NANMAX = 21,
  TENFOLD_OP_NANARGMIN = 22,
  TENFOLD_OP_NANARGMAX = 23,
  TENFOLD_OP_COUNT_NONZERO = 24,
  /* For tenfold_reduce_to_pair. */
  TENFOLD_OP_MEAN_VAR = 25,
  TENFOLD_OP_MIN_MAX = 26,
  TENFOLD_OP_MIN_ARGMIN = 27,
  TENFOLD_OP_MAX_ARGMAX = 28,
  /* For tenfold_reduce_two. */
  TENFOLD_OP_VECDOT = 29,
  TENFOLD_OP_SQUARED_DISTANCE = 30,
  TENFOLD_OP_AVERAGE = 31,
  /* For tenfold_normalize. */
  TENFOLD_OP_SOFTMAX = 32,
  TENFOLD_OP_LOG_SOFTMAX = 33,
  TENFOLD_OP_LAYER_NORM = 34,
  TENFOLD_OP_RMS_NORM = 35,
  TENFOLD_OP_L2_NORMALIZE = 36,
  /* For tenfold_reduce. */
  TENFOLD_OP_COUNT = 37,
  TENFOLD_OP_LINF = 38,
  TENFOLD_OP_NANPROD = 39,
  /* For tenfold_reduce_two. */
  TENFOLD_OP_NANAVERAGE = 40,
  /* For tenfold_reduce. The output has a first axis with an entry for each of the options' q, which
   * may be left out if there is one. */
  TENFOLD_OP_MEDIAN = 41,
  TENFOLD_OP_NANMEDIAN = 42,
  TENFOLD_OP_QUANTILE = 43,
  TENFOLD_OP_NANQUANTILE = 44,
  TENFOLD_OP_PERCENTILE = 45,
  TENFOLD_OP_NANPERCENTILE = 46,
  /* For tenfold_reduce_to_pair, over one axis, along which both outputs have the options' k. */
  TENFOLD_OP_TOP_K = 47,
  /* For tenfold_reduce. */
  TENFOLD_OP_FIRST = 48,
  TENFOLD_OP_LAST = 49,
  TENFOLD_OP_NANFIRST = 50,
  TENFOLD_OP_NANLAST = 51,
  TENFOLD_OP_SKEW = 52,
  TENFOLD_OP_KURTOSIS = 53,
  TENFOLD_OP_NANSKEW = 54,
  TENFOLD_OP_NANKURTOSIS = 55,
  /* For tenfold_reduce_two. A LINEAR_FIT has two results, and so is for tenfold_evaluate. */
  TENFOLD_OP_COVARIANCE = 56,
  TENFOLD_OP_CORRELATION = 57,
  TENFOLD_OP_SLOPE = 58,
  TENFOLD_OP_INTERCEPT = 59,
  TENFOLD_OP_LINEAR_FIT = 60,
  TENFOLD_OP_NANCOVARIANCE = 61,
  TENFOLD_OP_NANCORRELATION = 62,
  TENFOLD_OP_NANSLOPE = 63,
  TENFOLD_OP_NANINTERCEPT = 64,
  TENFOLD_OP_NANLINEAR_FIT = 65,
  /* For tenfold_reduce. The last two give a last axis of bins. */
  TENFOLD_OP_MEDIAN_ABS_DEVIATION = 66,
  TENFOLD_OP_NANMEDIAN_ABS_DEVIATION = 67,
  TENFOLD_OP_HISTOGRAM = 68,
  TENFOLD_OP_BINCOUNT = 69
};

/* NumPy's methods for a quantile. */
enum {
  TENFOLD_METHOD_LINEAR = 0,
  TENFOLD_METHOD_LOWER = 1,
  TENFOLD_METHOD_HIGHER = 2,
  TENFOLD_METHOD_NEAREST = 3,
  TENFOLD_METHOD_INVERTED_CDF = 4,
  TENFOLD_METHOD_CLOSEST_OBSERVATION = 5,
  TENFOLD_METHOD_MIDPOINT = 6,
  TENFOLD_METHOD_AVERAGED_INVERTED_CDF = 7,
  TENFOLD_METHOD_INTERPOLATED_INVERTED_CDF = 8,
  TENFOLD_METHOD_HAZEN = 9,
  TENFOLD_METHOD_WEIBULL = 10,
  TENFOLD_METHOD_MEDIAN_UNBIASED = 11,
  TENFOLD_METHOD_NORMAL_UNBIASED = 12
};

/* What the elements of an int64 input stand for. Among ticks, INT64_MIN is NaT, which acts as NaN.
 */
enum { TENFOLD_TICKS_NONE = 0, TENFOLD_TICKS_DATES = 1, TENFOLD_TICKS_DURATIONS = 2 };

/* Device types, with DLPack's values.  */
enum { TENFOLD_DEVICE_CPU = 1, TENFOLD_DEVICE_CUDA = 2 };

/* As `axis_count`, reduces every axis. A count of 0 reduces none. */
enum { TENFOLD_ALL_AXES = -1 };

enum { TENFOLD_MAX_RANK = 32, TENFOLD_MAX_OUTPUTS = 32 };

/* A tensor in memory that the caller owns. */
typedef struct tenfold_view {
  size_t size;
  const void* data; /* an output's is written to */
  tenfold_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* in bytes; NULL for dense and row-major */
  int32_t device_type;
  int32_t device_index;
  int64_t byte_swapped; /* non-zero: stored in the opposite byte order */
} tenfold_view;
#define TENFOLD_VIEW_INIT \
  {sizeof(tenfold_view), NULL, TENFOLD_DTYPE_FLOAT32, 0, NULL, NULL, TENFOLD_DEVICE_CPU, 0, 0}

typedef void (*tenfold_task)(void* context, size_t index);

/* The host's threads. `run` calls task(context, i) once for each i below `count`, in any order and
 * on any threads, and returns when all have returned. */
typedef struct tenfold_executor {
  size_t size;
  void (*run)(void* self, size_t count, tenfold_task task, void* context);
  void* self;
  int64_t concurrency; /* how many tasks can run at once */
} tenfold_executor;
#define TENFOLD_EXECUTOR_INIT {sizeof(tenfold_executor), NULL, NULL, 1}

/* Which sets the elements along the named axes are divided into. Their results take the place of
 * those axes. Any function that takes options takes a domain. tenfold/options.hpp has the rules. */
enum {
  TENFOLD_DOMAIN_GROUPS = 1,
  TENFOLD_DOMAIN_SEGMENTS = 2,
  TENFOLD_DOMAIN_WINDOWS = 3,
  TENFOLD_DOMAIN_PREFIXES = 4,
  TENFOLD_DOMAIN_WINDOWS_BY_KEY = 5,
  TENFOLD_DOMAIN_BOXES = 6,
  TENFOLD_DOMAIN_BLOCKS = 7,
  TENFOLD_DOMAIN_DECAY = 8,
  TENFOLD_DOMAIN_WHOLE = 9 /* for a normalisation within groups */
};
enum { TENFOLD_CLOSED_RIGHT, TENFOLD_CLOSED_LEFT, TENFOLD_CLOSED_BOTH, TENFOLD_CLOSED_NEITHER };
enum { TENFOLD_BOUNDARY_EXACT, TENFOLD_BOUNDARY_TRIM, TENFOLD_BOUNDARY_PAD };

typedef struct tenfold_domain {
  size_t size;
  int64_t kind; /* a TENFOLD_DOMAIN_ value */
  /* Groups: integers in the shape of the named axes, of which a negative one belongs to no group.
   * Segments: n + 1 offsets that do not fall. */
  const tenfold_view* labels;
  int64_t groups;           /* how many there are, for `labels` or for `within` */
  int64_t window;           /* how many elements it has */
  const int64_t* min_count; /* a set with fewer gets the fill value; NULL for the default */
  int64_t center;           /* non-zero centres a window, which otherwise ends at its place */
  int64_t reverse;          /* prefixes: non-zero takes the elements from each place on */
  int64_t include_initial;  /* prefixes: non-zero adds a result for the empty set */
  /* One element of any dtype, as a view of rank 0: the result of a set in which nothing counts, or
   * of a window with too few. NULL for the op's own value, which in a window is NaN. */
  const tenfold_view* fill_value;
  const tenfold_view* within; /* labels that make each group a series of its own, or NULL */
  const tenfold_view* keys;   /* windows by key, and perhaps a decay: numbers that do not fall */
  const tenfold_view* width;  /* of rank 0: a window's span of keys, or a decay's half-life */
  int64_t closed;             /* a TENFOLD_CLOSED_ value */
  const int64_t* sizes;       /* boxes and blocks: one for each named axis, in ascending order */
  int64_t size_count;
  int64_t boundary;   /* a TENFOLD_BOUNDARY_ value */
  double alpha;       /* a decay without keys: the share that the weights lose at each place */
  int64_t unadjusted; /* a decay: non-zero is pandas' adjust=False */
  int64_t ignore_na;  /* a decay: non-zero keeps the weights where an element does not count */
} tenfold_domain;
/* clang-format off */
#define TENFOLD_DOMAIN_INIT \
  {sizeof(tenfold_domain), 0, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, 0, NULL, 0, 0, 0, \
   0, 0}
/* clang-format on */

typedef struct tenfold_options {
  size_t size;
  int64_t last;        /* argmin, argmax: non-zero sends a tie to the last index */
  const void* initial; /* min, max, sum, prod: one more element, of the input's dtype */
  const tenfold_executor* executor; /* NULL for the default pool; a plan copies the struct */
  double correction;                /* variances divide by the count less this */
  const tenfold_view* mask; /* bools that broadcast to the input; only true elements count */
  /* It broadcasts to the input. It is for normalisations, quantiles by INVERTED_CDF, variances,
   * statistics of two series, and histograms. */
  const tenfold_view* weight;
  const tenfold_view* bias;
  const double* eps; /* normalisations: NULL for 1e-5, or 1e-12 in l2_normalize */
  void* stream;      /* views on a CUDA device: the cudaStream_t on which the work is ordered */
  const double* q;   /* quantiles from 0 to 1, or percentiles from 0 to 100 */
  size_t q_count;
  int64_t method;               /* a TENFOLD_METHOD_ value */
  int64_t k;                    /* top_k: how many elements to give */
  int64_t smallest;             /* top_k: non-zero gives the least instead of the greatest */
  int64_t unsorted;             /* top_k: non-zero gives them in the order of their indices */
  const tenfold_domain* domain; /* NULL to reduce the axes whole */
  int64_t
      wrap; /* non-zero: an integer result that does not fit wraps or saturates, and is no error */
  int64_t nan_is_greatest;  /* top_k: non-zero ranks NaN above every number, instead of last */
  const tenfold_view* mean; /* variances: the value to measure from; a plan's second input */
  int64_t returned;         /* weighted means: non-zero adds a result, the sum of the weights */
  int64_t
      marks_missing; /* non-zero adds a last output, of bools: true where too few elements count */
  int64_t ticks;     /* a TENFOLD_TICKS_ value */
  int64_t unbiased;  /* skew, kurtosis: non-zero corrects for the bias of a sample */
  int64_t pearson;   /* kurtosis: non-zero gives 3 for a normal distribution, instead of 0 */
  const double* scale;       /* median_abs_deviation: what to divide by; NULL for 1 */
  const tenfold_view* edges; /* histogram: one more than there are bins, which never fall */
  int64_t bins;              /* bincount: how many there are */
} tenfold_options;
/* clang-format off */
#define TENFOLD_OPTIONS_INIT \
  {sizeof(tenfold_options), 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, \
   NULL, 0, 0, NULL, 0, 0, 0, 0, 0, NULL, NULL, 0}
/* clang-format on */

/* Reduces `input` along `axes` into `output`, whose shape may keep the reduced axes as 1s or drop
 * them, and whose dtype names the result's type. `options` may be NULL. */
TENFOLD_API tenfold_status tenfold_reduce(tenfold_op op, const tenfold_view* input,
                                          const int64_t* axes, int32_t axis_count,
                                          const tenfold_view* output,
                                          const tenfold_options* options);

/* An op with two results, which have one shape and the same strides in elements. */
TENFOLD_API tenfold_status tenfold_reduce_to_pair(tenfold_op op, const tenfold_view* input,
                                                  const int64_t* axes, int32_t axis_count,
                                                  const tenfold_view* first,
                                                  const tenfold_view* second,
                                                  const tenfold_options* options);

/* An op with two operands. They broadcast, and `axes` are those of the common shape. */
TENFOLD_API tenfold_status tenfold_reduce_two(tenfold_op op, const tenfold_view* a,
                                              const tenfold_view* b, const int64_t* axes,
                                              int32_t axis_count, const tenfold_view* output,
                                              const tenfold_options* options);

/* An op whose output has the input's shape, and may be the input. */
TENFOLD_API tenfold_status tenfold_normalize(tenfold_op op, const tenfold_view* input,
                                             const int64_t* axes, int32_t axis_count,
                                             const tenfold_view* output,
                                             const tenfold_options* options);

/* Several reductions of one operand, from one reading of memory. `outputs` take their results in
 * order, and have one shape and the same strides in elements. */
TENFOLD_API tenfold_status tenfold_summarize(const tenfold_op* ops, size_t op_count,
                                             const tenfold_view* input, const int64_t* axes,
                                             int32_t axis_count, const tenfold_view* const* outputs,
                                             size_t output_count, const tenfold_options* options);

/* Any call: one op of any kind, or several as in tenfold_summarize. */
typedef struct tenfold_call {
  size_t size;
  const tenfold_op* ops;
  size_t op_count;
  const tenfold_view* first;
  const tenfold_view* second; /* NULL unless the op has two operands */
  const int64_t* axes;
  int64_t axis_count;
  const tenfold_view* const* outputs;
  size_t output_count;
  const tenfold_options* options; /* may be NULL */
} tenfold_call;
#define TENFOLD_CALL_INIT \
  {sizeof(tenfold_call), NULL, 0, NULL, NULL, NULL, TENFOLD_ALL_AXES, NULL, 0, NULL}

/* Unless `too_few` is NULL, its bit i is set if some set of output i had too few elements for a
 * mean, a variance or an extreme, or weights that add to 0. */
TENFOLD_API tenfold_status tenfold_evaluate(const tenfold_call* call, uint32_t* too_few);

/* The outputs that a call fills. They all have one shape. */
typedef struct tenfold_results {
  size_t size;
  size_t count;
  tenfold_dtype dtypes[TENFOLD_MAX_OUTPUTS]; /* the usual ones */
  int64_t rank;
  int64_t shape[TENFOLD_MAX_RANK];
} tenfold_results;

#define TENFOLD_RESULTS_INIT {sizeof(tenfold_results), 0, {0}, 0, {0}}

/* It ignores the call's outputs, and the data of its operands. */
TENFOLD_API tenfold_status tenfold_describe_results(const tenfold_call* call, int32_t keepdims,
                                                    tenfold_results* results);

/* Bytes in one element. */
TENFOLD_API tenfold_status tenfold_dtype_size(tenfold_dtype dtype, size_t* size);

/* The type of the result when the caller asks for no other. */
TENFOLD_API tenfold_status tenfold_result_dtype(tenfold_op op, tenfold_dtype input,
                                                tenfold_dtype* result);
TENFOLD_API tenfold_status tenfold_result_dtype_two(tenfold_op op, tenfold_dtype a, tenfold_dtype b,
                                                    tenfold_dtype* result);

/* Writes the result's rank, and its shape into `shape`, which has room for the input's rank. */
TENFOLD_API tenfold_status tenfold_result_shape(const tenfold_view* input, const int64_t* axes,
                                                int32_t axis_count, int32_t keepdims,
                                                int64_t* shape, int32_t* rank);

/* A call that is checked and planned once, and is then immutable. */
typedef struct tenfold_plan tenfold_plan;

/* Takes tenfold_reduce's arguments, but ignores the views' data. On failure, *plan is NULL. */
TENFOLD_API tenfold_status tenfold_plan_create(tenfold_op op, const tenfold_view* input,
                                               const int64_t* axes, int32_t axis_count,
                                               const tenfold_view* output,
                                               const tenfold_options* options, tenfold_plan** plan);
TENFOLD_API tenfold_status tenfold_plan_execute(const tenfold_plan* plan, const void* input,
                                                void* output);
/* For a plan that was made with a mask. */
TENFOLD_API tenfold_status tenfold_plan_execute_masked(const tenfold_plan* plan, const void* input,
                                                       const void* mask, void* output);

/* Where the tensors that a plan reads lie. Those that it was made without stay NULL. */
typedef struct tenfold_inputs {
  size_t size;
  const void* first;
  const void* second;
  const void* mask;
  const void* weight;
  const void* bias;
  const void* labels; /* or offsets */
  const void* keys;
} tenfold_inputs;
#define TENFOLD_INPUTS_INIT {sizeof(tenfold_inputs), NULL, NULL, NULL, NULL, NULL, NULL, NULL}

/* These two plan and run any call. `outputs` has one pointer for each of the call's outputs, and
 * `too_few` is as in tenfold_evaluate. */
TENFOLD_API tenfold_status tenfold_plan_create_call(const tenfold_call* call, tenfold_plan** plan);
TENFOLD_API tenfold_status tenfold_plan_run(const tenfold_plan* plan, const tenfold_inputs* inputs,
                                            void* const* outputs, uint32_t* too_few);

/* The plan as text, which lives as long as the plan. */
TENFOLD_API const char* tenfold_plan_explain(const tenfold_plan* plan);
TENFOLD_API void tenfold_plan_destroy(tenfold_plan* plan);

/* Reduces an array that comes in chunks. One thread may use it at a time. */
typedef struct tenfold_accumulator tenfold_accumulator;

/* `whole` gives the dtype of the chunks and, unless its shape is NULL, the whole array's shape; its
 * data is ignored. `result` is the result's dtype. On failure, *accumulator is NULL. */
TENFOLD_API tenfold_status tenfold_accumulator_create(tenfold_op op, const tenfold_view* whole,
                                                      const int64_t* axes, int32_t axis_count,
                                                      tenfold_dtype result,
                                                      const tenfold_options* options,
                                                      tenfold_accumulator** accumulator);
/* `offset` has an index for each axis, or is NULL to append. Of `options`, the mask, the
 * weight and the executor count. */
TENFOLD_API tenfold_status tenfold_accumulator_update(tenfold_accumulator* accumulator,
                                                      const tenfold_view* chunk,
                                                      const int64_t* offset,
                                                      const tenfold_options* options);
/* The same for an op with two operands. The second broadcasts to the chunk. */
TENFOLD_API tenfold_status tenfold_accumulator_update_two(tenfold_accumulator* accumulator,
                                                          const tenfold_view* chunk,
                                                          const tenfold_view* second,
                                                          const int64_t* offset,
                                                          const tenfold_options* options);
TENFOLD_API tenfold_status tenfold_accumulator_merge(tenfold_accumulator* accumulator,
                                                     const tenfold_accumulator* other);
/* These three fail until there has been a chunk, which may be empty. `shape` has room for the
 * chunks' rank and any axis of bins, and the dtype is that of the first result. */
TENFOLD_API tenfold_status tenfold_accumulator_result_shape(const tenfold_accumulator* accumulator,
                                                            int32_t keepdims, int64_t* shape,
                                                            int32_t* rank);
TENFOLD_API tenfold_status tenfold_accumulator_result_dtype(const tenfold_accumulator* accumulator,
                                                            tenfold_dtype* result);
/* `second` is NULL unless the op has two results. Unless it is NULL, *complete becomes 0 if some
 * output had too few elements for a mean, a variance or an extreme, and otherwise 1. */
TENFOLD_API tenfold_status tenfold_accumulator_result(const tenfold_accumulator* accumulator,
                                                      const tenfold_view* first,
                                                      const tenfold_view* second,
                                                      int32_t* complete);
/* Sets *size to that of the stored form, and writes it if it fits in `capacity` bytes. */
TENFOLD_API tenfold_status tenfold_accumulator_to_bytes(const tenfold_accumulator* accumulator,
                                                        void* bytes, size_t capacity, size_t* size);
TENFOLD_API tenfold_status tenfold_accumulator_from_bytes(const void* bytes, size_t size,
                                                          tenfold_accumulator** accumulator);
TENFOLD_API void tenfold_accumulator_destroy(tenfold_accumulator* accumulator);

/* The size of the default pool; setting 0 restores the default. */
TENFOLD_API tenfold_status tenfold_set_num_threads(int32_t count);
TENFOLD_API tenfold_status tenfold_get_num_threads(int32_t* count);

/* The message of this thread's latest failure, valid until its next one. */
TENFOLD_API const char* tenfold_last_error(void);

/* The instruction set in use, such as "avx2", in text that is never freed. */
TENFOLD_API tenfold_status tenfold_instruction_set(const char** name);

/* "major.minor.patch" */
TENFOLD_API const char* tenfold_version(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
