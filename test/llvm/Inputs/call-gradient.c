#include <math.h>
#include <stdint.h>
#include <stdio.h>

enum { N = 37 };
typedef struct { double *allocated, *aligned; int64_t offset, size, stride; } Vector;
void _mlir_ciface_gradient(Vector *x, Vector *dx);

int main(void) {
  double x[N], dx[N] = {0};
  for (int i = 0; i < N; i++) x[i] = 0.3 * i - 2;
  _mlir_ciface_gradient(&(Vector){x, x, 0, N, 1}, &(Vector){dx, dx, 0, N, 1});
  int right = 0;
  for (int i = 0; i < N; i++) {
    double slope = (i + 1 < N ? sin(x[i + 1]) : 0) + (i > 0 ? x[i - 1] * cos(x[i]) : 0);
    right += fabs(dx[i] - slope) < 1e-12;
  }
  printf("%d of %d slopes are right\n", right, N);
}
