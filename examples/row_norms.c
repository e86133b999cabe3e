/* The L2 norm of each row of a matrix. The second row's squares overflow float32. */

#include <stdio.h>
#include <tenfold/tenfold.h>

int main(void) {
  const float matrix[2][2] = {{3, 4}, {5e30F, 12e30F}};
  float norms[2];
  const int64_t shape[] = {2, 2};
  const int64_t axes[] = {1};

  tenfold_view input = TENFOLD_VIEW_INIT;
  input.data = matrix;
  input.dtype = TENFOLD_DTYPE_FLOAT32;
  input.rank = 2;
  input.shape = shape;

  tenfold_view output = input;
  output.data = norms;
  output.rank = 1;

  if (tenfold_reduce(TENFOLD_OP_L2, &input, axes, 1, &output, NULL) != TENFOLD_OK) {
    (void)fputs(tenfold_last_error(), stderr);
    return 1;
  }
  printf("norms: %g %g\n", norms[0], norms[1]);
  return 0;
}
