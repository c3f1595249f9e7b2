// Kernels written by hand, with one run to a thread, each with its own steps, in double precision:
//
//   gpu_peer KERNEL RUNS T_END FILE TOLERANCE...
//
// For each tolerance it prints a line of JSON, and appends each run's final value to FILE.
// `dopri5` is the usual kernel for the Lorenz system, and `lorenz` is Taylor's method for it.
// `wheel` is an estimate of the limit for the waterwheel: it knows which guard comes next, but it
// still updates and sums every bucket in every step. The `exact` ones are of a higher order.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "timing.h"

constexpr int kBuckets = 20;
constexpr double kPi = 3.14159265358979323846;

template <int P>
__device__ double At(const double (&c)[P + 1], double h) {
  double value = c[P];
#pragma unroll
  for (int n = P - 1; n >= 0; --n) value = fma(value, h, c[n]);
  return value;
}

// The step at which the last two terms reach the tolerance. Single precision is enough for it.
template <int P>
__device__ double Radius(double tolerance, double before_last, double last) {
  const float scale = __log2f(float(tolerance));
  return 0.9f * exp2f(fminf((scale - __log2f(float(before_last))) / (P - 1),
                            (scale - __log2f(float(last))) / P));
}

__device__ double Rho(int run, int runs) { return 1 + 20.0 * run / (runs - 1); }

template <int P>
__global__ void Lorenz(int runs, double t_end, double tolerance, double* out) {
  const int run = blockIdx.x * blockDim.x + threadIdx.x;
  if (run >= runs) return;
  const double rho = Rho(run, runs);
  double x[P + 1] = {1}, y[P + 1] = {0}, z[P + 1] = {0};
  for (double t = 0; t < t_end;) {
#pragma unroll
    for (int n = 0; n < P; ++n) {
      double xz = 0, xy = 0;
#pragma unroll
      for (int j = 0; j <= n; ++j) xz = fma(x[j], z[n - j], xz), xy = fma(x[j], y[n - j], xy);
      const double over = 1.0 / (n + 1);
      x[n + 1] = 10 * over * (y[n] - x[n]);
      y[n + 1] = over * (rho * x[n] - y[n] - xz);
      z[n + 1] = over * (xy - 8.0 / 3 * z[n]);
    }
    const auto norm = [&](int n) { return fmax(fabs(x[n]), fmax(fabs(y[n]), fabs(z[n]))); };
    const double h = fmin(Radius<P>(tolerance * (1 + norm(0)), norm(P - 1), norm(P)), t_end - t);
    x[0] = At<P>(x, h), y[0] = At<P>(y, h), z[0] = At<P>(z, h);
    t = h == t_end - t ? t_end : t + h;
  }
  out[run] = x[0];
}

__global__ void Dopri5(int runs, double t_end, double tolerance, double* out) {
  const int run = blockIdx.x * blockDim.x + threadIdx.x;
  if (run >= runs) return;
  constexpr double a[6][6] = {{1. / 5},
                              {3. / 40, 9. / 40},
                              {44. / 45, -56. / 15, 32. / 9},
                              {19372. / 6561, -25360. / 2187, 64448. / 6561, -212. / 729},
                              {9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176, -5103. / 18656},
                              {35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84}};
  constexpr double e[7] = {71. / 57600,      0,         -71. / 16695, 71. / 1920,
                           -17253. / 339200, 22. / 525, -1. / 40};
  const double rho = Rho(run, runs);
  const auto rates = [&](const double* u, double* f) {
    f[0] = 10 * (u[1] - u[0]), f[1] = u[0] * (rho - u[2]) - u[1],
    f[2] = u[0] * u[1] - 8.0 / 3 * u[2];
  };
  double u[3] = {1, 0, 0}, v[3], k[7][3], h = 1e-3;
  rates(u, k[0]);
  for (double t = 0; t < t_end;) {
    h = fmin(h, t_end - t);
#pragma unroll
    for (int s = 0; s < 6; ++s) {
#pragma unroll
      for (int i = 0; i < 3; ++i) {
        double sum = 0;
#pragma unroll
        for (int j = 0; j <= s; ++j) sum = fma(a[s][j], k[j][i], sum);
        v[i] = fma(h, sum, u[i]);
      }
      rates(v, k[s + 1]);
    }
    float error = 0;
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      double sum = 0;
#pragma unroll
      for (int j = 0; j < 7; ++j) sum = fma(e[j], k[j][i], sum);
      error = fmaxf(error, __fdividef(fabs(h * sum), tolerance * (1 + fabs(v[i]))));
    }
    if (error <= 1) {
      t = h == t_end - t ? t_end : t + h;
#pragma unroll
      for (int i = 0; i < 3; ++i) u[i] = v[i], k[0][i] = k[6][i];
    }
    h *= fminf(5, fmaxf(0.2f, 0.9f * __powf(error + 1e-10f, -0.2f)));
  }
  out[run] = u[0];
}

__constant__ double kCos[kBuckets], kSin[kBuckets];

template <int P>
__global__ void Wheel(int runs, double t_end, double tolerance, double* out) {
  const int run = blockIdx.x * blockDim.x + threadIdx.x;
  if (run >= runs) return;
  const double k = 0.1 + 0.04 * run / (runs - 1), q = 0.5, cell = 2 * kPi / kBuckets;
  double m[kBuckets] = {}, angle[P + 1] = {0}, omega[P + 1] = {0.1};
  int sector = 0;
  for (double t = 0; t < t_end;) {
    const int top = ((kBuckets / 2 - sector) % kBuckets + kBuckets) % kBuckets;
    double a0 = 0, b0 = 0, w0 = 0;
#pragma unroll
    for (int i = 0; i < kBuckets; ++i) a0 += m[i] * kCos[i], b0 += m[i] * kSin[i], w0 += m[i];
    const double a1 = q * kCos[top] - k * a0, b1 = q * kSin[top] - k * b0, w1 = q - k * w0;
    // Each mass is m(0) + m'(0) phi(t).
    double phi[P + 1] = {0, 1}, s[P + 1], c[P + 1];
#pragma unroll
    for (int n = 1; n < P; ++n) phi[n + 1] = -k * phi[n] * (1.0 / (n + 1));
    sincos(angle[0], &s[0], &c[0]);
    const double over_inertia = 1 / (1 + w0);
    double momentum = (1 + w0) * omega[0];
#pragma unroll
    for (int n = 0; n < P; ++n) {
      const double over = 1.0 / (n + 1);
      double moment = a0 * s[n] + b0 * c[n], load = 0, ds = 0, dc = 0;
#pragma unroll
      for (int j = 0; j <= n; ++j) {
        moment = fma(phi[n - j], a1 * s[j] + b1 * c[j], moment);
        load = fma(phi[n + 1 - j], omega[j], load);
        ds = fma(omega[j], c[n - j], ds), dc = fma(omega[j], s[n - j], dc);
      }
      momentum = -(2 * omega[n] + moment) * over;
      omega[n + 1] = (momentum - w1 * load) * over_inertia;
      angle[n + 1] = omega[n] * over, s[n + 1] = ds * over, c[n + 1] = -dc * over;
    }
    const auto norm = [&](int n) { return fmax(fabs(omega[n]), fmax(fabs(s[n]), fabs(c[n]))); };
    double h = fmin(Radius<P>(tolerance, norm(P - 1), norm(P)), t_end - t);
    // Eight samples find the first exit from the sector, and Newton's method places it.
    const double centre = sector * cell;
    int side = 0;
    double exit = h;
#pragma unroll 1
    for (int j = 1; j <= 8 && side == 0; ++j) {
      exit = h * j / 8;
      const double offset = At<P>(angle, exit) - centre;
      side = (offset > cell / 2) - (offset < -cell / 2);
    }
    if (side != 0) {
#pragma unroll 1
      for (int j = 0; j < 5; ++j) {
        exit -= (At<P>(angle, exit) - centre - side * cell / 2) / At<P>(omega, exit);
        exit = fmin(fmax(exit, 0.0), h);
      }
      h = exit, sector += side;
    }
    const double growth = At<P>(phi, h);
#pragma unroll
    for (int i = 0; i < kBuckets; ++i) m[i] += ((i == top ? q : 0) - k * m[i]) * growth;
    angle[0] = At<P>(angle, h), omega[0] = At<P>(omega, h);
    t = h == t_end - t ? t_end : t + h;
  }
  out[run] = omega[0];
}

void Check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  std::exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(int, double, double, double*)> kernels = {
      {"dopri5", Dopri5},
      {"lorenz", Lorenz<12>},
      {"exact_lorenz", Lorenz<20>},
      {"wheel", Wheel<10>},
      {"exact_wheel", Wheel<16>}};
  const auto kernel = kernels.at(argv[1]);
  const int runs = std::atoi(argv[2]);
  const double t_end = std::atof(argv[3]);
  std::FILE* file = std::fopen(argv[4], "wb");

  double cosines[kBuckets], sines[kBuckets];
  for (int i = 0; i < kBuckets; ++i) sincos(2 * kPi * i / kBuckets, &sines[i], &cosines[i]);
  Check(cudaMemcpyToSymbol(kCos, cosines, sizeof cosines));
  Check(cudaMemcpyToSymbol(kSin, sines, sizeof sines));
  std::vector<double> results(runs);
  double* out = nullptr;
  Check(cudaMalloc(&out, runs * sizeof(double)));

  for (int i = 5; i < argc; ++i) {
    const auto launch = [&] {
      kernel<<<(runs + 127) / 128, 128>>>(runs, t_end, std::atof(argv[i]), out);
      Check(cudaGetLastError());
    };
    const double alone = LeastSeconds([&] { launch(), Check(cudaDeviceSynchronize()); }, 3);
    const double with_copy = LeastSeconds(
        [&] {
          launch();
          Check(cudaMemcpy(results.data(), out, runs * sizeof(double), cudaMemcpyDeviceToHost));
        },
        5);
    std::printf("{\"seconds\": %g, \"kernel_seconds\": %g}\n", with_copy, alone);
    std::fwrite(results.data(), sizeof(double), runs, file);
  }
  return std::fclose(file);
}
