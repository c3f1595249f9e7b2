// Times examples/waterwheel.yaml, written by hand for an optimised build of SUNDIALS' CVODE.
//
//   cvode_wheel RTOL ATOL RUNS
//
// It is BDF with an analytic Jacobian, one sine and one cosine for all buckets, and CVODE's root
// finder on the two angles between which the top bucket stays on top. A run stores 50,001 rows over
// 5000 units. One JSON line is printed: solve_seconds is the least of the runs. With RUNS = 0 there
// is one, untimed, that ends at t = 50.
#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <vector>

#include "timing.h"

namespace {

using std::numbers::pi;

constexpr int kBuckets = 20, kOmega = kBuckets, kAngle = kBuckets + 1, kRows = 50001;
constexpr double kInflow = 0.5, kLeak = 0.1, kGamma = 2, kPitch = 2 * pi / kBuckets, kDt = 0.1;

struct Wheel {
  Wheel() {
    for (int i = 0; i < kBuckets; ++i)
      cos_c[i] = std::cos(i * kPitch), sin_c[i] = std::sin(i * kPitch);
  }

  std::array<double, kBuckets> cos_c, sin_c;
  int cell = -kBuckets / 2;  // The angle is within half a pitch of pi + cell*pitch.
};

struct Sums {
  Sums(const Wheel& wheel, const double* y) : sin(std::sin(y[kAngle])), cos(std::cos(y[kAngle])) {
    double a = 0, b = 0;
    for (int i = 0; i < kBuckets; ++i)
      water += y[i], a += y[i] * wheel.cos_c[i], b += y[i] * wheel.sin_c[i];
    moment_x = sin * a + cos * b, moment_y = sin * b - cos * a;
    drag = kGamma + kInflow - kLeak * water;
    acceleration = (-drag * y[kOmega] - moment_x) / (1 + water);
  }

  double sin, cos, water = 0, moment_x, moment_y, drag, acceleration;
};

int Rates(double, N_Vector state, N_Vector rates, void* data) {
  const Wheel& wheel = *static_cast<Wheel*>(data);
  const double* y = NV_DATA_S(state);
  double* f = NV_DATA_S(rates);
  for (int i = 0; i < kBuckets; ++i) f[i] = -kLeak * y[i];
  f[(kBuckets - wheel.cell % kBuckets) % kBuckets] += kInflow;
  f[kOmega] = Sums(wheel, y).acceleration;
  f[kAngle] = y[kOmega];
  return 0;
}

int Jacobian(double, N_Vector state, N_Vector, SUNMatrix j, void* data, N_Vector, N_Vector,
             N_Vector) {
  const Wheel& wheel = *static_cast<Wheel*>(data);
  const double* y = NV_DATA_S(state);
  const Sums sums(wheel, y);
  const double per_inertia = 1 / (1 + sums.water);
  for (int i = 0; i < kBuckets; ++i) {
    const double lever = sums.sin * wheel.cos_c[i] + sums.cos * wheel.sin_c[i];
    SM_ELEMENT_D(j, i, i) = -kLeak;
    SM_ELEMENT_D(j, kOmega, i) = (kLeak * y[kOmega] - lever - sums.acceleration) * per_inertia;
  }
  SM_ELEMENT_D(j, kOmega, kOmega) = -sums.drag * per_inertia;
  SM_ELEMENT_D(j, kOmega, kAngle) = sums.moment_y * per_inertia;
  SM_ELEMENT_D(j, kAngle, kOmega) = 1;
  return 0;
}

int Borders(double, N_Vector state, double* g, void* data) {
  const double off_centre = NV_Ith_S(state, kAngle) - pi - static_cast<Wheel*>(data)->cell * kPitch;
  g[0] = off_centre + kPitch / 2, g[1] = off_centre - kPitch / 2;
  return 0;
}

// Fills the columns omega, x_cm and y_cm.
void Solve(double rtol, double atol, int rows, std::vector<double>& table) {
  Wheel wheel;
  SUNContext context = nullptr;
  SUNContext_Create(SUN_COMM_NULL, &context);
  N_Vector y = N_VNew_Serial(kBuckets + 2, context);
  N_VEnableFusedOps_Serial(y, SUNTRUE);
  N_VConst(0, y);
  NV_Ith_S(y, kOmega) = table[0] = 0.1;
  SUNMatrix matrix = SUNDenseMatrix(kBuckets + 2, kBuckets + 2, context);
  SUNLinearSolver solver = SUNLinSol_Dense(y, matrix, context);
  void* cvode = CVodeCreate(CV_BDF, context);
  CVodeInit(cvode, Rates, 0, y);
  CVodeSetUserData(cvode, &wheel);
  CVodeSStolerances(cvode, rtol, atol);
  CVodeSetLinearSolver(cvode, solver, matrix);
  CVodeSetJacFn(cvode, Jacobian);
  CVodeSetMaxNumSteps(cvode, -1);
  CVodeRootInit(cvode, 2, Borders);
  int outwards[] = {-1, 1};
  CVodeSetRootDirection(cvode, outwards);
  for (int row = 1; row < rows;) {
    double t = 0;
    const int flag = CVode(cvode, row * kDt, y, &t, CV_NORMAL);
    if (flag < 0) std::exit(1);
    if (flag == CV_ROOT_RETURN) {
      int found[2];
      CVodeGetRootInfo(cvode, found);
      wheel.cell += found[0] + found[1];
      CVodeReInit(cvode, t, y);
      if (row * kDt - t > 1e-12 * t) continue;
    }
    const Sums sums(wheel, NV_DATA_S(y));
    table[row] = NV_Ith_S(y, kOmega);
    table[kRows + row] = sums.moment_x / sums.water;
    table[2 * kRows + row] = sums.moment_y / sums.water;
    ++row;
  }
  // A lost crossing leaves the angle outside its cell for good, and makes the run look fast.
  if (std::abs(NV_Ith_S(y, kAngle) - pi - wheel.cell * kPitch) > 0.51 * kPitch) std::exit(1);
  CVodeFree(&cvode);
  SUNLinSolFree(solver);
  SUNMatDestroy(matrix);
  N_VDestroy(y);
  SUNContext_Free(&context);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return std::fputs("usage: cvode_wheel RTOL ATOL RUNS\n", stderr), 2;
  std::vector<double> table(3 * kRows);
  const auto solve = [&](int rows) { Solve(std::atof(argv[1]), std::atof(argv[2]), rows, table); };
  const int runs = std::atoi(argv[3]);
  solve(501);
  const double seconds = runs > 0 ? LeastSeconds([&] { solve(kRows); }, runs) : 0;
  std::printf("{\"solve_seconds\": %g, \"omega_at_40\": %.17g}\n", seconds, table[400]);
}
