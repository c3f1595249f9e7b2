// ---- The optimiser of a predictive controller ----
//
// Differential dynamic programming (Jacobson and Mayne, 1970) is Newton's method on the moves, in
// which Riccati's recursion makes the work grow only as the horizon does. Each stage keeps to the
// bounds (Tassa, Mansard and Todorov, 2014), and an augmented Lagrangian holds the conditions.
//
// The server and exported code share this text. It needs <float.h>, <stddef.h> and a type mpc_real.

// There are n states, m moves and p conditions, and d = n + m. Matrices go row by row.
// The arguments of a function are the state, the moves, the time, and max(n, 1 + p) weights. The
// given values follow: the present state, the lower and the upper bounds, the first guess of the
// moves, the present time, the period, the number of kinks, and whatever else the functions read.
//
// A *kink* is a term max(g, 0) of the cost, on which Newton's method would stall. It is the last of
// the conditions instead, with a price of 1 for breaking it.
enum {
  MPC_RATES_OF,        // The rates. For a model in discrete time, the changes in a period.
  MPC_SLOPES_OF,       // The same, and then their n by d Jacobian.
  MPC_CURVATURE_OF,    // The Hessian of the weighted sum of the rates.
  MPC_COSTS_OF,        // The cost, which is final if weight 0 is 1, and what must not be above 0.
  MPC_COST_SLOPES_OF,  // Their Jacobian, and the Hessian of the cost plus the weighted conditions.
};

enum { MPC_IS_OPTIMAL, MPC_IS_UNCONVERGED, MPC_IS_INACCURATE, MPC_IS_UNDEFINED, MPC_IS_REFUSED };

typedef struct mpc_optimiser {
  int n, m, p, horizon, most_iterations, most_steps, is_discrete;
  // Sets the results from the arguments.
  void (*evaluate)(const struct mpc_optimiser* s, int function);
  const void* context;
  mpc_real *arguments, *results;

  // The caller sets all that is above to its values, and the rest to zero. These two tell it more.
  int iterations, is_infeasible;

  int d, steps, first_kink;
  int is_frozen;  // See mpc_start_regulated.
  const mpc_real *start, *low, *high, *guess;
  mpc_real now, period;
  mpc_real merit;      // Of the plan: its cost plus the penalties.
  mpc_real cost_size;  // The sums of the sizes of those terms.
  mpc_real merit_size;
  mpc_real decrease;  // What the last backward pass promises,
  mpc_real stride;    // and its largest change of a move, as a share of the span.
  // Kept from tick to tick. The first five have an entry for each period, and x one more.
  mpc_real *u, *x, *gains, *costates, *multipliers, *peaks, *last_steps;
  // For each period: how its end depends on its start and moves, and the cost's derivatives there.
  mpc_real *slopes, *curvatures, *gradients, *hessians;
  mpc_real *changes, *trial_u, *trial_x, *spans, *sizes, *stiffness, *ceilings, *tape, *held;
  mpc_real *saved_u, *drift;
  mpc_real *vectors[3], *matrices[4], *tableau;
} mpc_optimiser;

// The server lets other work have a turn here.
#ifndef MPC_POLL
#define MPC_POLL() (void)0
#endif

#define MPC_BY_PRECISION(in_double, in_float) \
  ((mpc_real)(sizeof(mpc_real) > sizeof(float) ? (in_double) : (in_float)))
#define MPC_ROUNDING MPC_BY_PRECISION(16 * DBL_EPSILON, 4 * (double)FLT_EPSILON)
#define MPC_LARGEST MPC_BY_PRECISION(DBL_MAX, (double)FLT_MAX)
// The share of the cost that an optimum may miss. One more Newton step is then taken.
#define MPC_OPTIMALITY MPC_BY_PRECISION(1e-10, 1e-5)
// The same where rounding lets no step lower the cost.
#define MPC_NEAR_OPTIMALITY MPC_BY_PRECISION(1e-6, 1e-3)
// The error of the prediction in a period, as a share of each state's size.
#define MPC_ACCURACY MPC_BY_PRECISION(1e-6, 1e-4)
#define MPC_WORST_ACCURACY MPC_BY_PRECISION(1e-3, 1e-2)
// How far a condition may be missed, as a share of its size.
#define MPC_FEASIBILITY MPC_BY_PRECISION(1e-7, 1e-4)
// What breaking a condition by its whole size costs, as a multiple of the whole cost.
#define MPC_PRICE MPC_BY_PRECISION(1e5, 1e2)

static mpc_real mpc_size(mpc_real a) { return a < 0 ? -a : a; }
static mpc_real mpc_larger(mpc_real a, mpc_real b) { return a > b ? a : b; }
static int mpc_is_finite(mpc_real a) { return mpc_size(a) <= MPC_LARGEST; }
// Even what is no number ends up within the bounds.
static mpc_real mpc_clamped(mpc_real a, mpc_real low, mpc_real high) {
  return a > high ? high : a > low ? a : low;
}
static void mpc_fill(mpc_real* to, int count, mpc_real value) {
  for (int i = 0; i < count; ++i) to[i] = value;
}
static void mpc_copy(mpc_real* to, const mpc_real* from, int count) {
  for (int i = 0; i < count; ++i) to[i] = from[i];
}

// ---- Memory ----

static mpc_real* mpc_take(mpc_real* memory, size_t* used, int rows, int columns) {
  const size_t first = *used;
  *used += (size_t)rows * (size_t)columns;
  return memory == NULL ? NULL : memory + first;
}

// These two return how many numbers they need. The plan begins with the moves to put out.
static size_t mpc_place_plan(mpc_optimiser* s, mpc_real* plan) {
  size_t used = 0;
  s->u = mpc_take(plan, &used, s->horizon, s->m);
  s->x = mpc_take(plan, &used, s->horizon + 1, s->n);
  s->gains = mpc_take(plan, &used, s->horizon, s->m * s->n);
  s->costates = mpc_take(plan, &used, s->horizon, s->n);
  s->multipliers = mpc_take(plan, &used, s->horizon, s->p);
  s->peaks = mpc_take(plan, &used, 1, 1 + s->p);
  s->last_steps = mpc_take(plan, &used, 1, 1);
  return used;
}

static size_t mpc_place_work(mpc_optimiser* s, mpc_real* work) {
  const int d = s->d = s->n + s->m;
  size_t used = 0;
  s->slopes = mpc_take(work, &used, s->horizon, s->n * d);
  s->curvatures = mpc_take(work, &used, s->horizon, d * d);
  s->gradients = mpc_take(work, &used, s->horizon, d);
  s->hessians = mpc_take(work, &used, s->horizon, d * d);
  s->changes = mpc_take(work, &used, s->horizon, s->m);
  s->trial_u = mpc_take(work, &used, s->horizon, s->m);
  s->saved_u = mpc_take(work, &used, s->horizon, s->m);
  s->drift = mpc_take(work, &used, 1, s->n);
  s->trial_x = mpc_take(work, &used, s->horizon + 1, s->n);
  s->spans = mpc_take(work, &used, 1, s->m);
  s->sizes = mpc_take(work, &used, 1, 1 + s->p);
  s->stiffness = mpc_take(work, &used, 1, s->p);
  s->ceilings = mpc_take(work, &used, 1, s->p);
  s->tape = mpc_take(work, &used, s->most_steps + 1, s->n);
  s->held = mpc_take(work, &used, 1, s->m);
  s->tableau = mpc_take(work, &used, s->m, d + 1);
  for (int i = 0; i < 3; ++i) s->vectors[i] = mpc_take(work, &used, 1, d);
  for (int i = 0; i < 4; ++i) s->matrices[i] = mpc_take(work, &used, d, d);
  return used;
}

// ---- The prediction ----

// Adds factor times the product of n entries of a, which lie `stride` apart, with an n by d matrix.
static void mpc_add_product(const mpc_optimiser* s, mpc_real* row, mpc_real factor,
                            const mpc_real* a, int stride, const mpc_real* matrix) {
  const int n = s->n, d = s->d;
  for (int i = 0; i < n; ++i) {
    const mpc_real weight = factor * a[i * stride];
    if (weight == 0) continue;
    for (int j = 0; j < d; ++j) row[j] += weight * matrix[i * d + j];
  }
}

// The chain rule: from a gradient by the state after a step and the moves, to that by the state
// before it and the moves.
static void mpc_pull_back(const mpc_optimiser* s, mpc_real* to, const mpc_real* from, int stride,
                          const mpc_real* slopes) {
  for (int j = 0; j < s->d; ++j) to[j] = j < s->n ? 0 : from[j * stride];
  mpc_add_product(s, to, 1, from, stride, slopes);
}

// The same for a Hessian, in place.
static void mpc_pull_back_twice(const mpc_optimiser* s, mpc_real* hessian, const mpc_real* slopes) {
  const int d = s->d;
  mpc_real* const half = s->matrices[0];
  for (int i = 0; i < d; ++i) mpc_pull_back(s, half + i * d, hessian + i * d, 1, slopes);
  for (int i = 0; i < d; ++i) mpc_pull_back(s, hessian + i * d, half + i, d, slopes);
}

// Step i of a period's `steps`, by the classical Runge-Kutta method, under the moves among the
// arguments. With `slopes`, it also gives the exact Jacobian of that.
static void mpc_runge_kutta(const mpc_optimiser* s, int k, int i, int steps, const mpc_real* from,
                            mpc_real* to, mpc_real* slopes) {
  const int n = s->n, d = s->d, stages = s->is_discrete ? 1 : 4;
  const mpc_real h = s->is_discrete ? 1 : s->period / (mpc_real)steps;
  const mpc_real t = s->now + (mpc_real)k * s->period + (mpc_real)i * h;
  // What jumps right at a tick is seen from within the period.
  const mpc_real inset = s->is_discrete ? 0 : h * MPC_ACCURACY / 8;
  mpc_real *const sum = s->vectors[0], *last = s->matrices[0], *next = s->matrices[1];
  MPC_POLL();
  mpc_fill(sum, n, 0);
  for (int j = 0; slopes != NULL && j < n; ++j) {
    mpc_fill(slopes + j * d, d, 0);
    slopes[j * d + j] = 1;
  }
  for (int stage = 0; stage < stages; ++stage) {
    const mpc_real ahead = stage == 0 ? 0 : stage == 3 ? h : h / 2;
    const mpc_real weight = s->is_discrete ? 1 : stage % 3 == 0 ? h / 6 : h / 3;
    for (int j = 0; j < n; ++j) s->arguments[j] = from[j] + (stage > 0 ? ahead * s->results[j] : 0);
    s->arguments[d] = t + (stage == 0 ? inset : stage == 3 ? h - inset : ahead);
    s->evaluate(s, slopes == NULL ? MPC_RATES_OF : MPC_SLOPES_OF);
    for (int j = 0; j < n; ++j) sum[j] += weight * s->results[j];
    if (slopes == NULL) continue;
    const mpc_real* const jacobian = s->results + n;
    mpc_copy(next, jacobian, n * d);
    for (int j = 0; stage > 0 && j < n; ++j)
      mpc_add_product(s, next + j * d, ahead, jacobian + j * d, 1, last);
    for (int j = 0; j < n * d; ++j) slopes[j] += weight * next[j];
    mpc_real* const spare = last;
    last = next;
    next = spare;
  }
  for (int j = 0; j < n; ++j) to[j] = from[j] + sum[j];
}

static void mpc_predict(const mpc_optimiser* s, int k, int steps, const mpc_real* from,
                        const mpc_real* u, mpc_real* to) {
  mpc_copy(s->arguments + s->n, u, s->m);
  for (int i = 0; i < steps; ++i) mpc_runge_kutta(s, k, i, steps, i == 0 ? from : to, to, NULL);
}

// A move's span is its range, or if that is far wider, somewhat more than the move has needed.
static void mpc_set_spans(const mpc_optimiser* s) {
  for (int j = 0; j < s->m; ++j) {
    const mpc_real width = s->high[j] - s->low[j];
    mpc_real span = 10;
    for (int k = 0; k < s->horizon; ++k) span = mpc_larger(span, 10 * mpc_size(s->u[k * s->m + j]));
    s->spans[j] = width > 0 && width < span ? width : span;
  }
}

// By about a thousandth of the span. Each move has its own share, so that two do not cancel.
static mpc_real mpc_nudged(const mpc_optimiser* s, int j, mpc_real u, mpc_real span) {
  const mpc_real nudge = span / (mpc_real)(1000 + 333 * j);
  return u + nudge <= s->high[j] ? u + nudge : u - nudge;
}

// A plan at rest shows no error, even if its steps are unstable. So this nudges the first moves,
// and compares the response with that under steps of half the length.
static int mpc_responds_wrongly(const mpc_optimiser* s, mpc_real noise) {
  mpc_real *const coarse = s->matrices[0], *const fine = s->matrices[1];
  mpc_real *const unmoved = s->matrices[2], *const u = s->trial_u;
  mpc_real response = 0, miss = 0;
  mpc_set_spans(s);
  for (int j = 0; j < s->m; ++j) u[j] = mpc_nudged(s, j, s->u[j], s->spans[j]);
  mpc_predict(s, 0, s->steps, s->x, u, coarse);
  mpc_predict(s, 0, 2 * s->steps, s->x, u, fine);
  mpc_predict(s, 0, 2 * s->steps, s->x, s->u, unmoved);
  for (int j = 0; j < s->n; ++j) {
    const mpc_real change = fine[j] - unmoved[j];
    if (!mpc_is_finite(change + coarse[j])) return 1;
    response = mpc_larger(response, mpc_size(change));
    miss = mpc_larger(miss, mpc_size(coarse[j] - s->x[s->n + j] - change));
  }
  return miss > response / 4 + noise;
}

// The plan's largest relative error in a period, as steps of half the length show it.
static mpc_real mpc_error_of_plan(const mpc_optimiser* s) {
  const int n = s->n;
  mpc_real *const sizes = s->vectors[1], *const finer = s->vectors[2];
  mpc_real largest = 0, error = 0;
  if (s->is_discrete) return 0;
  mpc_fill(sizes, n, 0);
  for (int k = 0; k <= s->horizon; ++k) {
    for (int j = 0; j < n; ++j) sizes[j] = mpc_larger(sizes[j], mpc_size(s->x[k * n + j]));
  }
  for (int j = 0; j < n; ++j) largest = mpc_larger(largest, sizes[j]);
  for (int j = 0; j < s->horizon * s->m; ++j) largest = mpc_larger(largest, mpc_size(s->u[j]));
  // A state at rest is only the rounding of the others.
  const mpc_real least = (largest + 1 / MPC_LARGEST / MPC_ROUNDING) * MPC_ROUNDING / MPC_ACCURACY;
  for (int k = 0; k < s->horizon; ++k) {
    mpc_predict(s, k, 2 * s->steps, s->x + k * n, s->u + k * s->m, finer);
    for (int j = 0; j < n; ++j) {
      const mpc_real miss = mpc_size(finer[j] - s->x[(k + 1) * n + j]) / (sizes[j] + least);
      error = mpc_is_finite(miss) ? mpc_larger(error, miss) : MPC_LARGEST;
    }
  }
  return mpc_responds_wrongly(s, least) ? MPC_LARGEST : error;
}

// ---- The merit of a plan ----

// Leaves the cost and the conditions at the end of period k in the results.
static void mpc_costs_at(const mpc_optimiser* s, int k, const mpc_real* x, const mpc_real* u) {
  mpc_copy(s->arguments, x + (k + 1) * s->n, s->n);
  mpc_copy(s->arguments + s->n, u + k * s->m, s->m);
  s->arguments[s->d] = s->now + (mpc_real)(k + 1) * s->period;
  s->arguments[s->d + 1] = k + 1 == s->horizon ? 1 : 0;
  s->evaluate(s, MPC_COSTS_OF);
}

// The slope of the penalty for condition j, which is in the results. Its ceiling makes the penalty
// exact: a condition that cannot be held costs in proportion to how far it is broken.
static mpc_real mpc_force(const mpc_optimiser* s, int k, int j) {
  const mpc_real pull = s->multipliers[k * s->p + j] + s->stiffness[j] * s->results[1 + j];
  return mpc_clamped(pull, 0, s->ceilings[j]);
}

// Predicts from the present state, with the moves changed by `share` of the changes, and by the
// gains if `steers`. That becomes the plan if its merit is below `limit`.
static int mpc_try(mpc_optimiser* s, mpc_real share, int steers, mpc_real limit) {
  const int n = s->n, m = s->m;
  mpc_real merit = 0, cost_size = 0, penalty_size = 0;
  mpc_copy(s->trial_x, s->start, n);
  for (int k = 0; k < s->horizon; ++k) {
    mpc_real *const x = s->trial_x + k * n, *const u = s->trial_u + k * m;
    for (int j = 0; j < m; ++j) {
      const mpc_real* const gain = s->gains + (k * m + j) * n;
      mpc_real change = share == 0 ? 0 : share * s->changes[k * m + j];
      for (int i = 0; steers && i < n; ++i) change += gain[i] * (x[i] - s->x[k * n + i]);
      u[j] = mpc_clamped(s->u[k * m + j] + change, s->low[j], s->high[j]);
    }
    mpc_predict(s, k, s->steps, x, u, x + n);
    mpc_costs_at(s, k, s->trial_x, s->trial_u);
    merit += s->results[0];
    cost_size += mpc_size(s->results[0]);
    for (int j = 0; j < s->p; ++j) {
      const mpc_real force = mpc_force(s, k, j), rise = force - s->multipliers[k * s->p + j];
      const mpc_real penalty = force * s->results[1 + j] - rise * (rise / s->stiffness[j]) / 2;
      merit += penalty;
      *(j < s->first_kink ? &penalty_size : &cost_size) += mpc_size(penalty);
    }
    for (int i = 0; i < n; ++i) merit += 0 * x[n + i];
    if (!mpc_is_finite(merit)) return 0;
  }
  if (!(merit < limit)) return 0;
  mpc_copy(s->u, s->trial_u, s->horizon * m);
  mpc_copy(s->x, s->trial_x, (s->horizon + 1) * n);
  s->merit = merit;
  s->cost_size = cost_size;
  s->merit_size = cost_size + penalty_size;
  return 1;
}

// ---- Newton's method ----

// Adds the Hessian of the rates at the start of step i, weighted by the costate.
static void mpc_add_curvature(const mpc_optimiser* s, int k, int i, const mpc_real* costate,
                              mpc_real weight) {
  const int d = s->d;
  mpc_real* const curvature = s->curvatures + k * d * d;
  mpc_copy(s->arguments, s->tape + i * s->n, s->n);
  s->arguments[d] = s->now + ((mpc_real)k + (mpc_real)i / (mpc_real)s->steps) * s->period;
  mpc_copy(s->arguments + d + 1, costate, s->n);
  s->evaluate(s, MPC_CURVATURE_OF);
  for (int j = 0; j < d * d; ++j) curvature[j] += weight * s->results[j];
}

// Goes backwards through the steps of period k. The curvature is summed by the trapezoidal rule,
// with the costate of the last backward pass. Its error only slows the convergence.
static void mpc_linearise_period(const mpc_optimiser* s, int k) {
  const int n = s->n, d = s->d, steps = s->steps;
  const mpc_real h = s->period / (mpc_real)steps;
  mpc_real *const slopes = s->slopes + k * n * d, *const curvature = s->curvatures + k * d * d;
  mpc_real *const costate = s->vectors[1], *const spare = s->vectors[2];
  mpc_copy(s->arguments + n, s->u + k * s->m, s->m);
  mpc_copy(s->tape, s->x + k * n, n);
  for (int i = 0; i + 1 < steps; ++i)
    mpc_runge_kutta(s, k, i, steps, s->tape + i * n, s->tape + (i + 1) * n, NULL);
  mpc_copy(s->tape + steps * n, s->x + (k + 1) * n, n);
  mpc_fill(curvature, d * d, 0);
  mpc_fill(costate, d, 0);
  mpc_copy(costate, s->costates + k * n, n);
  for (int i = steps - 1; i >= 0; --i) {
    const int is_last = i + 1 == steps;
    mpc_real* const of_step = is_last ? slopes : s->matrices[2];
    mpc_runge_kutta(s, k, i, steps, s->tape + i * n, spare, of_step);
    if (s->is_discrete) break;
    mpc_add_curvature(s, k, i + 1, costate, is_last ? h / 2 : h);
    mpc_pull_back_twice(s, curvature, of_step);
    mpc_pull_back(s, spare, costate, 1, of_step);
    mpc_copy(costate, spare, d);
    for (int j = 0; !is_last && j < n; ++j) {
      mpc_pull_back(s, spare, slopes + j * d, 1, of_step);
      mpc_copy(slopes + j * d, spare, d);
    }
  }
  mpc_add_curvature(s, k, 0, costate, s->is_discrete ? 1 : h / 2);
}

static void mpc_linearise_cost(const mpc_optimiser* s, int k) {
  const int d = s->d;
  mpc_real *const gradient = s->gradients + k * d, *const hessian = s->hessians + k * d * d;
  mpc_real* const forces = s->arguments + d + 2;
  mpc_costs_at(s, k, s->x, s->u);
  for (int j = 0; j < s->p; ++j) forces[j] = mpc_force(s, k, j);
  s->evaluate(s, MPC_COST_SLOPES_OF);
  mpc_copy(gradient, s->results, d);
  mpc_copy(hessian, s->results + (1 + s->p) * d, d * d);
  for (int j = 0; j < s->p; ++j) {
    const mpc_real* const normal = s->results + (1 + j) * d;
    const mpc_real stiffness = forces[j] < s->ceilings[j] ? s->stiffness[j] : 0;
    for (int a = 0; forces[j] > 0 && a < d; ++a) {
      gradient[a] += forces[j] * normal[a];
      for (int b = 0; b < d; ++b) hessian[a * d + b] += stiffness * normal[a] * normal[b];
    }
  }
}

// Eliminates the free moves from a stage's quadratic, by Gauss and Jordan's method. Row j of the
// tableau then has minus the gains of move j, and in its last place minus the Newton step. Returns
// the first move whose pivot is not positive, or -1.
static int mpc_eliminate(const mpc_optimiser* s, const mpc_real* hessian,
                         const mpc_real* gradient) {
  const int n = s->n, m = s->m, d = s->d;
  for (int j = 0; j < m; ++j) {
    mpc_real* const row = s->tableau + j * (d + 1);
    mpc_copy(row, hessian + (n + j) * d, d);
    row[d] = gradient[n + j];
    if (s->held[j] != 0) mpc_fill(row, d + 1, 0);
  }
  for (int j = 0; j < m; ++j) {
    mpc_real* const row = s->tableau + j * (d + 1);
    const mpc_real pivot = row[n + j];
    if (s->held[j] != 0) continue;
    if (!(pivot > MPC_ROUNDING * mpc_size(hessian[(n + j) * (d + 1)]))) return j;
    for (int c = 0; c <= d; ++c) row[c] /= pivot;
    for (int i = 0; i < m; ++i) {
      mpc_real* const other = s->tableau + i * (d + 1);
      const mpc_real factor = other[n + j];
      for (int c = 0; i != j && c <= d; ++c) other[c] -= factor * row[c];
    }
  }
  return -1;
}

// Minimises a stage's quadratic within the bounds, by an active-set method. A move is held at its
// lower bound by -1, and at its upper by 1. The gradient follows the changes. Returns as above.
static int mpc_solve_stage(const mpc_optimiser* s, int k, const mpc_real* hessian,
                           mpc_real* gradient) {
  const int n = s->n, m = s->m, d = s->d;
  const mpc_real* const u = s->u + k * m;
  mpc_real* const change = s->changes + k * m;
  for (int j = 0; j < m; ++j) {
    const mpc_real slope = gradient[n + j];
    s->held[j] = u[j] <= s->low[j] && slope > 0 ? -1 : u[j] >= s->high[j] && slope < 0 ? 1 : 0;
    if (s->is_frozen) s->held[j] = 0;
    change[j] = 0;
  }
  for (int round = 0;; ++round) {
    const int failed = mpc_eliminate(s, hessian, gradient);
    if (failed >= 0 || round == 4 * m) return failed;
    mpc_real share = 1;
    int turns = -1;
    for (int j = 0; j < m; ++j) {
      const mpc_real step = -s->tableau[j * (d + 1) + d];
      const mpc_real room = (step > 0 ? s->high[j] : s->low[j]) - u[j] - change[j];
      if (s->is_frozen || step == 0 || !(room / step < share)) continue;
      share = mpc_larger(room / step, 0);
      turns = j;
    }
    for (int j = 0; j < m; ++j) {
      const mpc_real step = -s->tableau[j * (d + 1) + d];
      change[j] += share * step;
      for (int i = 0; i < d; ++i) gradient[i] += hessian[i * d + n + j] * share * step;
      if (j == turns) s->held[j] = step > 0 ? 1 : -1;
    }
    for (int j = 0; turns < 0 && j < m; ++j) {
      if (s->held[j] * gradient[n + j] > 0) s->held[turns = j] = 0;
    }
    if (turns < 0) return -1;
  }
}

// Makes the changes a direction in which the merit curves downwards, after move j of period k has
// failed.
static void mpc_point_downwards(const mpc_optimiser* s, int k, int j) {
  mpc_real* const change = s->changes + k * s->m;
  mpc_fill(s->changes, s->horizon * s->m, 0);
  for (int i = 0; i < j; ++i) change[i] = -s->tableau[i * (s->d + 1) + s->n + j] * s->spans[j];
  change[j] = s->spans[j];
}

// Riccati's recursion, which gives the changes and the gains. Without `is_exact` it leaves out the
// model's curvature, as Gauss and Newton's method does. It fails unless the merit, with that much
// damping, is convex in the free moves.
static int mpc_pass_backwards(mpc_optimiser* s, int is_exact, mpc_real damping) {
  const int n = s->n, m = s->m, d = s->d;
  mpc_real *const value = s->matrices[2], *const hessian = s->matrices[3];
  mpc_real *const slope = s->vectors[0], *const gradient = s->vectors[1];
  mpc_real* const before = s->vectors[2];
  mpc_fill(value, d * d, 0);
  mpc_fill(gradient, d, 0);
  s->decrease = s->stride = 0;
  for (int k = s->horizon - 1; k >= 0; --k) {
    const mpc_real* const slopes = s->slopes + k * n * d;
    MPC_POLL();
    for (int i = 0; i < d; ++i) slope[i] = s->gradients[k * d + i] + (i < n ? gradient[i] : 0);
    for (int i = 0; i < d * d; ++i) hessian[i] = s->hessians[k * d * d + i] + value[i];
    if (s->is_frozen) {
      mpc_add_product(s, slope, 1, s->drift, 1, hessian);
    } else {
      mpc_copy(s->costates + k * n, slope, n);
    }
    mpc_pull_back(s, gradient, slope, 1, slopes);
    mpc_pull_back_twice(s, hessian, slopes);
    for (int i = 0; is_exact && i < d * d; ++i) hessian[i] += s->curvatures[k * d * d + i];
    for (int j = 0; j < m; ++j) hessian[(n + j) * (d + 1)] += damping / s->spans[j] / s->spans[j];
    mpc_copy(before, gradient, d);
    const int failed = mpc_solve_stage(s, k, hessian, gradient);
    if (failed >= 0) {
      mpc_point_downwards(s, k, failed);
      return 0;
    }
    mpc_real* const gains = s->gains + k * m * n;
    for (int j = 0; j < m; ++j) {
      const mpc_real change = s->changes[k * m + j];
      s->decrease -= change * (before[n + j] + gradient[n + j]) / 2;
      s->stride = mpc_larger(s->stride, mpc_size(change) / s->spans[j]);
      for (int i = 0; i < n; ++i) gains[j * n + i] = -s->tableau[j * (d + 1) + i];
    }
    for (int a = 0; a < n; ++a) {
      for (int b = 0; b <= a; ++b) {
        mpc_real sum = hessian[a * d + b];
        for (int j = 0; j < m; ++j) sum += hessian[a * d + n + j] * gains[j * n + b];
        value[a * d + b] = value[b * d + a] = sum;
      }
    }
  }
  return mpc_is_finite(s->decrease);
}

static void mpc_linearise(const mpc_optimiser* s) {
  mpc_set_spans(s);
  for (int k = 0; k < s->horizon; ++k) {
    mpc_linearise_period(s, k);
    mpc_linearise_cost(s, k);
  }
}

// A plan with no slope may be a saddle or a summit, as that of leaving a pendulum hanging is.
static int mpc_leaves_saddle(mpc_optimiser* s) {
  const mpc_real limit = s->merit - MPC_NEAR_OPTIMALITY * s->merit_size;
  if (mpc_pass_backwards(s, 1, 0)) return 0;
  for (int part = 2; part <= 128; part *= 4) {
    if (mpc_try(s, 1 / (mpc_real)part, 1, limit) || mpc_try(s, -1 / (mpc_real)part, 1, limit))
      return 1;
  }
  return 0;
}

// Derivatives cannot show what a move would gain where it has no slope, as u*abs(u) has none at 0
// and a valve has none in its dead zone. So this tries such moves further off: first in all of
// their periods, and then only in the first.
static int mpc_leaves_plateau(mpc_optimiser* s) {
  const int n = s->n, m = s->m, count = s->horizon * m;
  const mpc_real limit = s->merit - MPC_NEAR_OPTIMALITY * s->merit_size;
  int has_plateau = 0;
  for (int c = 0; c < count; ++c) {
    const mpc_real* const slopes = s->slopes + c / m * n * s->d + n + c % m;
    int is_idle = 1;
    for (int i = 0; i < n; ++i) is_idle = is_idle && slopes[i * s->d] == 0;
    s->changes[c] = is_idle ? s->spans[c % m] : 0;
    has_plateau = has_plateau || (is_idle && c < m);
  }
  for (int probe = 0; has_plateau && probe < 8; ++probe) {
    const mpc_real share = (mpc_real)(probe % 2 == 0 ? 1 : -1) / (mpc_real)(probe % 4 < 2 ? 4 : 1);
    if (probe == 4) mpc_fill(s->changes + m, count - m, 0);
    if (mpc_try(s, share, 1, limit)) return 1;
  }
  return 0;
}

// Lowers the merit as far as it can. Damping is added as by Levenberg and Marquardt, in units of a
// period's merit for a move across its span.
static int mpc_descend(mpc_optimiser* s) {
  const mpc_real least_damping = 1 / (mpc_real)1000, most_damping = 1 / MPC_OPTIMALITY;
  mpc_real damping = 0;
  for (int has_moved = 1, is_concave = 0; s->iterations < s->most_iterations;) {
    ++s->iterations;
    if (has_moved) mpc_linearise(s);
    // Damped steps would creep along a ridge, as straight towards an obstacle.
    if (is_concave && s->iterations % 4 == 0 && mpc_leaves_saddle(s)) {
      damping = 0;
      has_moved = 1;
      continue;
    }
    is_concave = 0;
    const mpc_real unit = (s->merit_size > 0 ? s->merit_size : 1) / (mpc_real)s->horizon;
    int is_exact = 0;
    while (!(is_exact = mpc_pass_backwards(s, 1, damping * unit)) &&
           !mpc_pass_backwards(s, 0, damping * unit)) {
      damping = mpc_larger(4 * damping, least_damping);
      if (damping > most_damping) return MPC_IS_UNDEFINED;
      is_concave = 1;
    }
    const mpc_real decrease = s->decrease * (1 + damping), stride = s->stride * (1 + damping);
    const mpc_real noise = MPC_ROUNDING * (s->merit_size + s->peaks[0]);
    const mpc_real enough = MPC_OPTIMALITY * s->cost_size + noise;
    int is_flat = decrease <= enough || stride <= MPC_OPTIMALITY;
    int part = 1;
    if (is_flat) {
      mpc_try(s, 1, 1, s->merit + enough);
      if (mpc_leaves_plateau(s)) {
        damping = 0;
        has_moved = 1;
        continue;
      }
    } else {
      while (part <= 256 && !mpc_try(s, 1 / (mpc_real)part, 1, s->merit)) part *= 2;
      has_moved = part <= 256;
      is_flat = !has_moved &&
                (decrease <= MPC_NEAR_OPTIMALITY * s->merit_size || stride <= MPC_NEAR_OPTIMALITY);
    }
    if (is_flat) {
      if ((is_exact && damping == 0) || !mpc_leaves_saddle(s)) return MPC_IS_OPTIMAL;
      has_moved = 1;
    } else if (!has_moved) {
      damping = mpc_larger(100 * damping, 100 * least_damping);
      if (damping > most_damping) break;
    } else if (part == 1) {
      damping = damping < least_damping ? 0 : damping / 8;
    }
  }
  return MPC_IS_UNCONVERGED;
}

// ---- The conditions ----

// A plan may lie on a condition's border throughout. So its size is at least a tenth of what the
// moves could do to it within a few periods.
static void mpc_measure_reach(const mpc_optimiser* s) {
  const int n = s->n, m = s->m, periods = s->horizon < 4 ? s->horizon : 4;
  mpc_real* const unmoved = s->ceilings;
  mpc_set_spans(s);
  mpc_copy(s->trial_x, s->x, n);
  for (int k = 0; k < periods; ++k) {
    for (int j = 0; j < m; ++j) {
      const mpc_real u = s->u[k * m + j];
      const mpc_real span = s->spans[j] == s->high[j] - s->low[j] ? s->spans[j] : mpc_size(u);
      s->trial_u[k * m + j] = mpc_nudged(s, j, u, span);
    }
    mpc_predict(s, k, s->steps, s->trial_x + k * n, s->trial_u + k * m, s->trial_x + (k + 1) * n);
    mpc_costs_at(s, k, s->x, s->u);
    mpc_copy(unmoved, s->results + 1, s->p);
    mpc_costs_at(s, k, s->trial_x, s->trial_u);
    for (int j = 0; j < s->p; ++j) {
      const mpc_real reach = 100 * mpc_size(s->results[1 + j] - unmoved[j]);
      if (mpc_is_finite(reach)) s->sizes[1 + j] = mpc_larger(s->sizes[1 + j], reach);
    }
  }
}

// The sizes of the cost and of each condition: the largest in this plan and in those before.
static void mpc_measure(const mpc_optimiser* s) {
  mpc_copy(s->sizes, s->peaks, 1 + s->p);
  s->sizes[0] = mpc_larger(s->sizes[0], s->cost_size);
  for (int k = 0; s->p > 0 && k < s->horizon; ++k) {
    mpc_costs_at(s, k, s->x, s->u);
    for (int j = 1; j <= s->p; ++j) s->sizes[j] = mpc_larger(s->sizes[j], mpc_size(s->results[j]));
  }
  if (s->first_kink > 0) mpc_measure_reach(s);
  for (int j = s->first_kink; j < s->p; ++j) s->sizes[1 + j] = s->sizes[0] / (mpc_real)s->horizon;
}

// Breaking a condition by its size then costs about `firmness` times the whole cost.
static void mpc_set_penalties(const mpc_optimiser* s, mpc_real firmness) {
  const mpc_real cost = s->sizes[0] > 0 ? s->sizes[0] : 1;
  for (int j = 0; j < s->p; ++j) {
    const mpc_real size = s->sizes[1 + j] > 0 ? s->sizes[1 + j] : 1;
    s->stiffness[j] = firmness * (j < s->first_kink ? cost / size : 1) / size;
    s->ceilings[j] = j < s->first_kink ? MPC_PRICE * cost / size : 1;
  }
}

// Returns whether they were right already.
static int mpc_update_multipliers(mpc_optimiser* s) {
  int are_right = 1;
  s->is_infeasible = 0;
  for (int k = 0; s->p > 0 && k < s->horizon; ++k) {
    mpc_costs_at(s, k, s->x, s->u);
    for (int j = 0; j < s->p; ++j) {
      const mpc_real force = mpc_force(s, k, j), allowed = MPC_FEASIBILITY * s->sizes[1 + j];
      mpc_real* const multiplier = s->multipliers + k * s->p + j;
      if (mpc_size(force - *multiplier) > s->stiffness[j] * allowed) are_right = 0;
      if (j < s->first_kink && s->results[1 + j] > 10 * allowed) s->is_infeasible = 1;
      *multiplier = force;
    }
  }
  return are_right;
}

// ---- A tick ----

static void mpc_shift(mpc_real* rows, int count, int width) {
  mpc_copy(rows, rows + width, (count - 1) * width);
}

// Tries constant moves: the first guess, or else the middle or a quarter of each range.
static int mpc_start_afresh(mpc_optimiser* s) {
  for (int quarters = 0; quarters < 4; ++quarters) {
    const mpc_real share = (mpc_real)(quarters == 1 ? 2 : quarters == 2 ? 1 : 3) / 4;
    for (int i = 0; i < s->horizon * s->m; ++i) {
      const int j = i % s->m;
      s->u[i] = quarters == 0 ? s->guess[j] : (1 - share) * s->low[j] + share * s->high[j];
    }
    if (mpc_try(s, 0, 0, MPC_LARGEST)) return 1;
  }
  for (int i = 0; i < s->horizon * s->m; ++i) s->u[i] = s->guess[i % s->m];
  return 0;
}

// An unstable model runs away under fixed moves. This tries the regulator, with no bounds, of the
// model as frozen at the present state. It replaces a plan that `is_found` only if it is far
// better.
static int mpc_start_regulated(mpc_optimiser* s, int is_found) {
  const int n = s->n, m = s->m, count = s->horizon * m;
  const mpc_real limit = is_found ? s->merit - 9 * s->merit_size / 10 : MPC_LARGEST;
  mpc_copy(s->saved_u, s->u, count);
  for (int i = 0; i < count; ++i)
    s->u[i] = mpc_clamped(s->guess[i % m], s->low[i % m], s->high[i % m]);
  for (int k = 0; k <= s->horizon; ++k) mpc_copy(s->x + k * n, s->start, n);
  mpc_predict(s, 0, s->steps, s->start, s->u, s->drift);
  for (int i = 0; i < n; ++i) s->drift[i] -= s->start[i];
  mpc_linearise(s);
  s->is_frozen = 1;
  const int has_gains = mpc_pass_backwards(s, 0, 0);
  s->is_frozen = 0;
  if (has_gains && mpc_try(s, 1, 1, limit)) return 1;
  mpc_copy(s->u, s->saved_u, count);
  return is_found && mpc_try(s, 0, 0, MPC_LARGEST);
}

static int mpc_takes_more_steps(mpc_optimiser* s) {
  if (s->steps == s->most_steps || s->is_discrete) return 0;
  s->steps = 2 * s->steps < s->most_steps ? 2 * s->steps : s->most_steps;
  return 1;
}

// Predicts anew. The gains keep an unstable model near the old plan, but may overdo it.
static int mpc_follow_plan(mpc_optimiser* s) {
  mpc_real* const old = s->changes;
  mpc_copy(old, s->u, s->horizon * s->m);
  if (!mpc_try(s, 0, 1, MPC_LARGEST)) return mpc_try(s, 0, 0, MPC_LARGEST);
  for (int i = 0; i < s->horizon * s->m; ++i) old[i] -= s->u[i];
  mpc_try(s, 1, 0, s->merit);
  return 1;
}

// Finds a first plan whose prediction is finite, and if it can, accurate.
static int mpc_find_first_plan(mpc_optimiser* s, int is_warm) {
  int is_found = 0;
  do {
    is_found = is_warm && mpc_follow_plan(s);
    // A plan that was good at the last tick may only lack steps.
    if (!is_found && is_warm && s->steps < s->most_steps && !s->is_discrete) continue;
    if (!is_found) is_found = mpc_start_afresh(s);
    if (!is_found || s->cost_size > 100 * s->peaks[0]) is_found = mpc_start_regulated(s, is_found);
  } while ((!is_found || mpc_error_of_plan(s) > MPC_WORST_ACCURACY) && mpc_takes_more_steps(s));
  return is_found;
}

static int mpc_optimise(mpc_optimiser* s) {
  mpc_real firmness = 100, error = 0;
  int status = MPC_IS_OPTIMAL;
  for (;;) {
    if (s->p > 0) {
      mpc_measure(s);
      mpc_set_penalties(s, firmness);
      if (!mpc_try(s, 0, 0, MPC_LARGEST)) return MPC_IS_UNDEFINED;
    }
    status = mpc_descend(s);
    const int is_settled = mpc_update_multipliers(s);
    const int may_go_on = status != MPC_IS_UNDEFINED && s->iterations < s->most_iterations;
    if (!is_settled && firmness * MPC_FEASIBILITY < MPC_PRICE) {
      firmness *= 10;
      if (may_go_on) continue;
      if (status == MPC_IS_OPTIMAL) status = MPC_IS_UNCONVERGED;
    }
    error = mpc_error_of_plan(s);
    if (error <= MPC_ACCURACY || !mpc_takes_more_steps(s) || !may_go_on) break;
    if (!mpc_follow_plan(s)) return MPC_IS_UNDEFINED;
  }
  // Half as many steps have 16 times the error.
  if (error < MPC_ACCURACY / 32) s->steps = (s->steps + 1) / 2;
  return error > MPC_WORST_ACCURACY && status != MPC_IS_UNDEFINED ? MPC_IS_INACCURATE : status;
}

// Makes the plan for a tick, from that of the last one, which is all zeros at first. A state that
// is not finite, or bounds that leave no room, are refused, and the plan then stays as it was.
static int mpc_make_plan(mpc_optimiser* s, mpc_real* plan, mpc_real* work) {
  const int n = s->n, m = s->m, p = s->p;
  const size_t count = mpc_place_plan(s, plan);
  mpc_place_work(s, work);
  s->start = s->arguments + s->d + 1 + (n > p ? n : 1 + p);
  s->low = s->start + n;
  s->high = s->low + m;
  s->guess = s->high + m;
  s->now = s->guess[m];
  s->period = s->guess[m + 1];
  s->first_kink = p - (int)s->guess[m + 2];
  for (int i = 0; i < n; ++i) {
    if (!mpc_is_finite(s->start[i])) return MPC_IS_REFUSED;
  }
  for (int j = 0; j < m; ++j) {
    if (!(s->low[j] <= s->high[j] && s->low[j] <= MPC_LARGEST && s->high[j] >= -MPC_LARGEST))
      return MPC_IS_REFUSED;
  }
  const int is_warm = *s->last_steps > 0;
  s->steps = s->is_discrete ? 1 : (int)mpc_clamped(*s->last_steps, 1, (mpc_real)s->most_steps);
  mpc_shift(s->u, s->horizon, m);
  mpc_shift(s->x, s->horizon + 1, n);
  mpc_shift(s->gains, s->horizon, m * n);
  mpc_shift(s->costates, s->horizon, n);
  mpc_shift(s->multipliers, s->horizon, p);
  mpc_copy(s->sizes, s->peaks, 1 + p);
  mpc_set_penalties(s, 100);

  const int status = mpc_find_first_plan(s, is_warm) ? mpc_optimise(s) : MPC_IS_UNDEFINED;
  if (status == MPC_IS_UNDEFINED || s->is_infeasible) {  // These would mislead the next tick.
    mpc_fill(s->costates, s->horizon * n, 0);
    mpc_fill(s->multipliers, s->horizon * p, 0);
  }
  if (status == MPC_IS_OPTIMAL) {
    mpc_measure(s);
    mpc_copy(s->peaks, s->sizes, 1 + p);
  }
  *s->last_steps = (mpc_real)s->steps;
  for (size_t i = 0; i < count; ++i) plan[i] = mpc_is_finite(plan[i]) ? plan[i] : 0;
  for (int j = 0; j < m; ++j) s->u[j] = mpc_clamped(s->u[j], s->low[j], s->high[j]);
  return status;
}
