// Times stiff test problems written by hand for SUNDIALS' CVODE, with analytic Jacobians.
//
//   cvode_peer robertson|oregonator|brusselator RTOL ATOL
//
// Each run stores 1,001 rows. One JSON line is printed: solve_seconds is the least of 7 runs, and
// `rows` those of the first variable. The models in benchmarks/models/ are the same problems.
#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_band.h>
#include <sunlinsol/sunlinsol_dense.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <string>
#include <vector>

#include "timing.h"

namespace {

constexpr int kIntervals = 1000;

struct Problem {
  std::vector<double> start;
  double t_end = 0;
  CVRhsFn rates = nullptr;
  CVLsJacFn jacobian = nullptr;
  int bandwidth = 0;  // 0 for a dense matrix.
};

void SetDense(SUNMatrix matrix, std::initializer_list<double> by_rows) {
  int i = 0;
  for (const double slope : by_rows) {
    SM_ELEMENT_D(matrix, i / 3, i % 3) = slope;
    ++i;
  }
}

Problem Robertson() {
  return {{1, 0, 0},
          1e5,
          [](double, N_Vector state, N_Vector rates, void*) {
            const double* y = NV_DATA_S(state);
            double* f = NV_DATA_S(rates);
            f[0] = -0.04 * y[0] + 1e4 * y[1] * y[2];
            f[2] = 3e7 * y[1] * y[1];
            f[1] = -f[0] - f[2];
            return 0;
          },
          [](double, N_Vector state, N_Vector, SUNMatrix j, void*, N_Vector, N_Vector, N_Vector) {
            const double* y = NV_DATA_S(state);
            SetDense(j, {-0.04, 1e4 * y[2], 1e4 * y[1], 0.04, -1e4 * y[2] - 6e7 * y[1], -1e4 * y[1],
                         0, 6e7 * y[1], 0});
            return 0;
          }};
}

Problem Oregonator() {
  static constexpr double s = 77.27, q = 8.375e-6, w = 0.161;
  return {{1, 2, 3},
          360,
          [](double, N_Vector state, N_Vector rates, void*) {
            const double* y = NV_DATA_S(state);
            double* f = NV_DATA_S(rates);
            f[0] = s * (y[1] + y[0] * (1 - q * y[0] - y[1]));
            f[1] = (y[2] - (1 + y[0]) * y[1]) / s;
            f[2] = w * (y[0] - y[2]);
            return 0;
          },
          [](double, N_Vector state, N_Vector, SUNMatrix j, void*, N_Vector, N_Vector, N_Vector) {
            const double* y = NV_DATA_S(state);
            SetDense(j, {s * (1 - 2 * q * y[0] - y[1]), s * (1 - y[0]), 0, -y[1] / s,
                         -(1 + y[0]) / s, 1 / s, w, 0, -w});
            return 0;
          }};
}

// u and v alternate, which makes the Jacobian a band.
Problem Brusselator() {
  static constexpr int kCells = 500;
  static constexpr double kDiffusion = 0.02 * (kCells + 1) * (kCells + 1);
  Problem problem{.t_end = 10, .bandwidth = 2};
  for (int i = 1; i <= kCells; ++i) {
    problem.start.push_back(1 + std::sin(2 * std::numbers::pi * i / (kCells + 1)));
    problem.start.push_back(3);
  }
  problem.rates = [](double, N_Vector state, N_Vector rates, void*) {
    const double* y = NV_DATA_S(state);
    double* f = NV_DATA_S(rates);
    for (int i = 0; i < 2 * kCells; i += 2) {
      const bool first = i == 0, last = i == 2 * kCells - 2;
      const double u = y[i], v = y[i + 1];
      f[i] = 1 + u * u * v - 4 * u +
             kDiffusion * ((first ? 1 : y[i - 2]) - 2 * u + (last ? 1 : y[i + 2]));
      f[i + 1] =
          3 * u - u * u * v + kDiffusion * ((first ? 3 : y[i - 1]) - 2 * v + (last ? 3 : y[i + 3]));
    }
    return 0;
  };
  problem.jacobian = [](double, N_Vector state, N_Vector, SUNMatrix j, void*, N_Vector, N_Vector,
                        N_Vector) {
    const double* y = NV_DATA_S(state);
    for (int i = 0; i < 2 * kCells; i += 2) {
      const double u = y[i], v = y[i + 1];
      SM_ELEMENT_B(j, i, i) = 2 * u * v - 4 - 2 * kDiffusion;
      SM_ELEMENT_B(j, i, i + 1) = u * u;
      SM_ELEMENT_B(j, i + 1, i) = 3 - 2 * u * v;
      SM_ELEMENT_B(j, i + 1, i + 1) = -u * u - 2 * kDiffusion;
    }
    for (int i = 2; i < 2 * kCells; ++i) {
      SM_ELEMENT_B(j, i, i - 2) = SM_ELEMENT_B(j, i - 2, i) = kDiffusion;
    }
    return 0;
  };
  return problem;
}

// Returns the first variable's rows.
std::vector<double> Solve(const Problem& problem, double rtol, double atol) {
  SUNContext context = nullptr;
  SUNContext_Create(nullptr, &context);
  const auto n = std::ssize(problem.start);
  N_Vector y = N_VNew_Serial(n, context);
  std::ranges::copy(problem.start, NV_DATA_S(y));
  const int band = problem.bandwidth;
  SUNMatrix matrix =
      band > 0 ? SUNBandMatrix(n, band, band, context) : SUNDenseMatrix(n, n, context);
  SUNLinearSolver solver =
      band > 0 ? SUNLinSol_Band(y, matrix, context) : SUNLinSol_Dense(y, matrix, context);
  void* cvode = CVodeCreate(CV_BDF, context);
  CVodeInit(cvode, problem.rates, 0, y);
  CVodeSStolerances(cvode, rtol, atol);
  CVodeSetLinearSolver(cvode, solver, matrix);
  CVodeSetJacFn(cvode, problem.jacobian);
  CVodeSetMaxNumSteps(cvode, -1);
  std::vector<double> rows = {problem.start[0]};
  for (int i = 1; i <= kIntervals; ++i) {
    double t = 0;
    if (CVode(cvode, problem.t_end * i / kIntervals, y, &t, CV_NORMAL) < 0) std::exit(1);
    rows.push_back(NV_Ith_S(y, 0));
  }
  CVodeFree(&cvode);
  SUNLinSolFree(solver);
  SUNMatDestroy(matrix);
  N_VDestroy(y);
  SUNContext_Free(&context);
  return rows;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string name = argc == 4 ? argv[1] : "";
  if (name != "robertson" && name != "oregonator" && name != "brusselator") {
    std::fputs("usage: cvode_peer robertson|oregonator|brusselator RTOL ATOL\n", stderr);
    return 2;
  }
  const Problem problem = name == "robertson"    ? Robertson()
                          : name == "oregonator" ? Oregonator()
                                                 : Brusselator();
  std::vector<double> rows;
  const double best =
      LeastSeconds([&] { rows = Solve(problem, std::atof(argv[2]), std::atof(argv[3])); });
  std::printf(R"({"solve_seconds": %g, "rows": [)", best);
  for (std::size_t i = 0; i < rows.size(); ++i) std::printf(i == 0 ? "%.17g" : ", %.17g", rows[i]);
  std::puts("]}");
}
